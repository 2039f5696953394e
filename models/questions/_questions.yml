version: 2

models:
  - name: sanctioned_ownership
    description: One row per company that sanctioned parties own enough of, with its status and chain of stakes.
  - name: shared_contacts
    description: One row per address or phone that different entities share.
  - name: fan_in
    description: One row per account with many payers, for its busiest window.
  - name: fan_out
    description: One row per account with many payees, for its busiest window.
  - name: round_trips
    description: One row per ring of parties that money went round, with its largest trip.
  - name: structuring
    description: One row per entity and direction in which cash was split, for its largest window.
  - name: contacts
    description: One row per phone and address of a party record, with the form in which it is compared.
    columns:
      - {name: record_key, description: The party record.}
      - {name: kind, description: "`phone` or `address`."}
      - {name: attribute, description: The property of `graph.customer` that holds the value.}
      - {name: value, description: The value as it was given. An address has its city and postcode.}
      - {name: form, description: The form that is compared.}
      - {name: line_form, description: "An address's form on one line, or a North American phone's last nine digits."}
      - {name: town_form, description: An address's form without its postcode.}
      - {name: given_letters, description: "The value in lower case, without accents."}
      - {name: added_letters, description: Those that a form can have although `given_letters` has not.}
  - name: int_stakes_resolved
    description: One row per entity and another that it owns a part of.
  - name: int_payments_numbered
    description: One row per payment that can be part of a round trip.
