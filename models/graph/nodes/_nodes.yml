models:
  - name: customer
    description: A customer, owner or director.
    columns:
      - &node_id {name: node_id, description: "A stable id, derived from the node's type and key."}
      - &record_key {name: record_key, description: "`<source>:<its id in that source>`."}
      - &label {name: label, description: "What to call the node on a page."}
      - {name: customer_id, description: "The customer's id in its source."}
      - {name: customer_type, description: "`person` (the default) or `organisation`."}
      - {name: full_name, description: "The whole name of a person or organisation."}
      - {name: given_name, description: "Given names."}
      - {name: family_name, description: "Family name."}
      - {name: date_of_birth, description: "Date of birth, or of incorporation."}
      - {name: gender, description: "Gender, as the source writes it."}
      - {name: national_id, description: "National identifier or registration number."}
      - {name: phone, description: "Phone number, as the source writes it."}
      - {name: email, description: "Email address."}
      - {name: address, description: "Street address."}
      - {name: city, description: "City."}
      - {name: postcode, description: "Postcode."}
      - {name: country, description: "Country of the address."}
      - {name: nationality, description: "Nationality."}
      - {name: occupation, description: "Occupation or line of business."}
      - {name: jurisdiction, description: "The jurisdiction that the record belongs to, for access control."}
      - {name: business_domains, description: "The one-letter codes of the record's business domains, for access control."}
      - {name: is_customer, description: "False for an owner or director who is no customer; true by default."}
      - {name: updated_at, description: "When the source last changed the record, in UTC."}
      - &source {name: source, description: "The source that sent the record."}
      - {name: name, description: "The full name or, failing that, the given and family names."}
      - {name: other_names, description: "Further names from customer_details."}
      - {name: other_addresses, description: "Further addresses from customer_details."}
      - {name: other_phones, description: "Further phones from customer_details."}
      - {name: other_emails, description: "Further emails from customer_details."}
      - {name: other_identifiers, description: "Further identifiers from customer_details."}

  - name: account
    description: An account.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: institution_key, description: "The record key that institution_id stands for."}
      - {name: account_id, description: "The account's id in its source."}
      - {name: account_type, description: "The kind of account, as the source writes it."}
      - {name: card_number, description: "The number of the account's card."}
      - {name: card_type, description: "The kind of card."}
      - {name: currency, description: "The account's currency, in capitals."}
      - {name: opened_on, description: "The day it was opened."}
      - {name: closed_on, description: "The day it was closed."}
      - {name: institution_id, description: "The id of the institution that keeps it."}
      - {name: jurisdiction, description: "The jurisdiction that the record belongs to, for access control."}
      - {name: business_domains, description: "The one-letter codes of the record's business domains, for access control."}
      - *source
      - {name: is_unknown, description: "True if transactions in the window name it but no accounts file holds it."}

  - name: derived_entity
    description: A counterparty known only from transactions in the window.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: counterparty_account_id, description: "The id of the other account."}
      - {name: counterparty_institution_id, description: "The id of the other party's institution."}
      - {name: name, description: "The name most used for it."}
      - {name: address, description: "The address most used for it."}
      - {name: country, description: "The country most used for it."}
      - {name: other_names, description: "Its other names."}
      - {name: other_addresses, description: "Its other addresses."}

  - name: institution
    description: A bank or other institution.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: institution_id, description: "The institution's id in its source."}
      - {name: name, description: "Its name."}
      - {name: bic, description: "Its business identifier code."}
      - {name: country, description: "Its country."}
      - *source

  - name: event
    description: An event, such as another system's alert.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: customer_key, description: "The record key that customer_id stands for."}
      - {name: account_key, description: "The record key that account_id stands for."}
      - {name: case_key, description: "The record key that case_id stands for."}
      - {name: event_id, description: "The event's id in its source."}
      - {name: ts, description: "When it happened, in UTC."}
      - {name: event_type, description: "The kind of event, as the source writes it."}
      - {name: customer_id, description: "The id of the customer that it concerns."}
      - {name: account_id, description: "The id of the account that it concerns."}
      - {name: case_id, description: "The id of the case that it belongs to."}
      - {name: score, description: "The score that the source gave it."}
      - *source

  - name: case
    description: An investigation.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: case_id, description: "The case's id in its source."}
      - {name: status, description: "Its status, as the source writes it."}
      - {name: opened_on, description: "The day it was opened."}
      - {name: jurisdiction, description: "The jurisdiction that the record belongs to, for access control."}
      - {name: business_domains, description: "The one-letter codes of the record's business domains, for access control."}
      - *source

  - name: external_entity
    description: A company, officer or intermediary in a public data set. Being there does not imply wrongdoing.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: entity_id, description: "Its id in its source."}
      - {name: kind, description: "`entity` (the default), `officer`, `intermediary` or `other`."}
      - {name: name, description: "Its name."}
      - {name: former_name, description: "An earlier name."}
      - {name: original_name, description: "Its name as first recorded."}
      - {name: address, description: "Its address, on one line."}
      - {name: countries, description: "Names of the countries that the source links it to, separated by semicolons."}
      - {name: country_codes, description: "ISO alpha-3 codes of those countries, separated by semicolons."}
      - {name: jurisdiction, description: "Where it is registered."}
      - {name: status, description: "Its status, as the source writes it."}
      - {name: company_type, description: "Its legal form."}
      - {name: incorporation_date, description: "The day it was incorporated."}
      - {name: inactivation_date, description: "The day it became inactive."}
      - {name: struck_off_date, description: "The day it was struck off the register."}
      - {name: service_provider, description: "The firm that administered it."}
      - {name: leak, description: "The leak that it was published from."}
      - {name: note, description: "The publisher's note."}
      - *source

  - name: external_address
    description: An address in a public data set.
    columns:
      - *node_id
      - *record_key
      - *label
      - {name: address_id, description: "Its id in its source."}
      - {name: address, description: "The address, on one line."}
      - {name: countries, description: "Names of the countries that the source links it to, separated by semicolons."}
      - {name: country_codes, description: "ISO alpha-3 codes of those countries, separated by semicolons."}
      - {name: leak, description: "The leak that it was published from."}
      - {name: note, description: "The publisher's note."}
      - *source
