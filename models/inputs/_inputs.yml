version: 2

models:
  - name: customers
    description: One row per customer, or per owner or director who is no customer.
    columns:
      - name: customer_id
        description: The customer's id in its source.
      - name: customer_type
        description: '`person` (the default) or `organisation`.'
      - name: full_name
        description: The whole name of a person or organisation.
      - name: given_name
        description: Given names.
      - name: family_name
        description: Family name.
      - name: date_of_birth
        description: Date of birth, or of incorporation.
      - name: gender
        description: Gender, as the source writes it.
      - name: national_id
        description: National identifier or registration number.
      - name: phone
        description: Phone number, as the source writes it.
      - name: email
        description: Email address.
      - name: address
        description: Street address.
      - name: city
        description: City.
      - name: postcode
        description: Postcode.
      - name: country
        description: Country of the address.
      - name: nationality
        description: Nationality.
      - name: occupation
        description: Occupation or line of business.
      - name: jurisdiction
        description: The jurisdiction that the record belongs to, for access control.
      - name: business_domains
        description: The one-letter codes of the record's business domains, for access control.
      - name: is_customer
        description: False for an owner or director who is no customer; true by default.
      - name: updated_at
        description: When the source last changed the record, in UTC.
      - name: record_key
        description: '`<source>:<customer_id>`.'
      - &source
        name: source
        description: The source that sent the row.
      - &source_file
        name: source_file
        description: The file that last changed the row, as its path from the landing folder.
      - &source_line
        name: source_line
        description: The row's line in that file; for Parquet, its row number.

  - name: customer_details
    description: One row per further name, address, phone, email or identifier of a customer.
    columns:
      - name: customer_id
        description: The customer's id.
      - name: kind
        description: '`name`, `address`, `phone`, `email` or `identifier`.'
      - name: value
        description: The value itself.
      - name: label
        description: What the source calls it, such as `maiden name`.
      - name: customer_key
        description: The record key that customer_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: accounts
    description: One row per account.
    columns:
      - name: account_id
        description: The account's id in its source.
      - name: account_type
        description: The kind of account, as the source writes it.
      - name: card_number
        description: The number of the account's card.
      - name: card_type
        description: The kind of card.
      - name: currency
        description: The account's currency, in capitals.
      - name: opened_on
        description: The day it was opened.
      - name: closed_on
        description: The day it was closed.
      - name: institution_id
        description: The id of the institution that keeps it.
      - name: jurisdiction
        description: The jurisdiction that the record belongs to, for access control.
      - name: business_domains
        description: The one-letter codes of the record's business domains, for access control.
      - name: record_key
        description: '`<source>:<account_id>`.'
      - name: institution_key
        description: The record key that institution_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: account_holders
    description: One row per account, holder and role.
    columns:
      - name: account_id
        description: The account's id.
      - name: customer_id
        description: The holder's id.
      - name: role
        description: The holder's role, as the source writes it.
      - name: account_key
        description: The record key that account_id stands for.
      - name: customer_key
        description: The record key that customer_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: relationships
    description: One row per relationship from one customer to another.
    columns:
      - name: customer_id
        description: The first customer's id.
      - name: related_customer_id
        description: The second customer's id.
      - name: relationship
        description: The relationship, as the source writes it.
      - name: ownership_percent
        description: The share owned, from 0 to 100.
      - name: customer_key
        description: The record key that customer_id stands for.
      - name: related_customer_key
        description: The record key that related_customer_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: transactions
    description: One row per transaction and account; the two legs of a transfer may share an id.
    columns:
      - name: transaction_id
        description: The transaction's id in its source.
      - name: ts
        description: When it happened, in UTC.
      - name: account_id
        description: The id of the account that it was booked on.
      - name: amount
        description: The amount in `currency`; negative leaves the account.
      - name: currency
        description: The amount's currency, in capitals.
      - name: channel
        description: How it was made, as the source writes it.
      - name: counterparty_account_id
        description: The id of the other account.
      - name: counterparty_name
        description: The other party's name.
      - name: counterparty_address
        description: The other party's address.
      - name: counterparty_country
        description: The other party's country.
      - name: counterparty_institution_id
        description: The id of the other party's institution.
      - name: lat
        description: Latitude of where it was made, in degrees.
      - name: lon
        description: Longitude of where it was made, in degrees.
      - name: record_key
        description: '`<source>:<transaction_id>`.'
      - name: account_key
        description: The record key that account_id stands for.
      - name: counterparty_account_key
        description: The record key that counterparty_account_id stands for.
      - name: counterparty_institution_key
        description: The record key that counterparty_institution_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: institutions
    description: One row per financial institution.
    columns:
      - name: institution_id
        description: The institution's id in its source.
      - name: name
        description: Its name.
      - name: bic
        description: Its business identifier code.
      - name: country
        description: Its country.
      - name: record_key
        description: '`<source>:<institution_id>`.'
      - *source
      - *source_file
      - *source_line

  - name: events
    description: One row per event, such as another system's alert.
    columns:
      - name: event_id
        description: The event's id in its source.
      - name: ts
        description: When it happened, in UTC.
      - name: event_type
        description: The kind of event, as the source writes it.
      - name: customer_id
        description: The id of the customer that it concerns.
      - name: account_id
        description: The id of the account that it concerns.
      - name: case_id
        description: The id of the case that it belongs to.
      - name: score
        description: The score that the source gave it.
      - name: record_key
        description: '`<source>:<event_id>`.'
      - name: customer_key
        description: The record key that customer_id stands for.
      - name: account_key
        description: The record key that account_id stands for.
      - name: case_key
        description: The record key that case_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: cases
    description: One row per investigation case.
    columns:
      - name: case_id
        description: The case's id in its source.
      - name: status
        description: Its status, as the source writes it.
      - name: opened_on
        description: The day it was opened.
      - name: jurisdiction
        description: The jurisdiction that the record belongs to, for access control.
      - name: business_domains
        description: The one-letter codes of the record's business domains, for access control.
      - name: record_key
        description: '`<source>:<case_id>`.'
      - *source
      - *source_file
      - *source_line

  - name: consents
    description: One row per grant or withdrawal of a customer's consent to a purpose.
    columns:
      - name: customer_id
        description: The customer's id.
      - name: purpose
        description: What the consent is for.
      - name: granted
        description: True for a grant, false for a withdrawal.
      - name: ts
        description: When it was granted or withdrawn, in UTC.
      - name: customer_key
        description: The record key that customer_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: sharing
    description: One row per customer each time that another system shared their data with a recipient.
    columns:
      - {name: customer_id, description: The customer's id.}
      - {name: recipient, description: Who received the data.}
      - {name: ts, description: "When, in UTC."}
      - {name: purpose, description: What it was shared for.}
      - {name: data, description: "What was shared, such as `name and address`."}
      - {name: customer_key, description: The record key that customer_id stands for.}
      - *source
      - *source_file
      - *source_line

  - name: external_entities
    description: One row per company, officer, intermediary or other party in a public data set.
    columns:
      - name: entity_id
        description: Its id in its source.
      - name: kind
        description: '`entity` (the default), `officer`, `intermediary` or `other`.'
      - name: name
        description: Its name.
      - name: former_name
        description: An earlier name.
      - name: original_name
        description: Its name as first recorded.
      - name: address
        description: Its address, on one line.
      - name: countries
        description: Names of the countries that the source links it to, separated by semicolons.
      - name: country_codes
        description: ISO alpha-3 codes of those countries, separated by semicolons.
      - name: jurisdiction
        description: Where it is registered.
      - name: status
        description: Its status, as the source writes it.
      - name: company_type
        description: Its legal form.
      - name: incorporation_date
        description: The day it was incorporated.
      - name: inactivation_date
        description: The day it became inactive.
      - name: struck_off_date
        description: The day it was struck off the register.
      - name: service_provider
        description: The firm that administered it.
      - name: leak
        description: The leak that it was published from.
      - name: note
        description: The publisher's note.
      - name: record_key
        description: '`<source>:<entity_id>`.'
      - *source
      - *source_file
      - *source_line

  - name: external_addresses
    description: One row per address in a public data set.
    columns:
      - name: address_id
        description: Its id in its source.
      - name: address
        description: The address, on one line.
      - name: countries
        description: Names of the countries that the source links it to, separated by semicolons.
      - name: country_codes
        description: ISO alpha-3 codes of those countries, separated by semicolons.
      - name: leak
        description: The leak that it was published from.
      - name: note
        description: The publisher's note.
      - name: record_key
        description: '`<source>:<address_id>`.'
      - *source
      - *source_file
      - *source_line

  - name: external_relationships
    description: One row per distinct relationship between two records of a public data set.
    columns:
      - name: start_id
        description: The id of the record that it starts at.
      - name: end_id
        description: The id of the record that it ends at.
      - name: relationship
        description: Its type, such as `officer_of` or `registered_address`.
      - name: link
        description: The source's own wording, such as `shareholder of`.
      - name: status
        description: Its status, as the source writes it.
      - name: start_date
        description: The day it began.
      - name: end_date
        description: The day it ended.
      - name: leak
        description: The leak that it was published from.
      - name: start_key
        description: The record key that start_id stands for.
      - name: end_key
        description: The record key that end_id stands for.
      - name: relationship_key
        description: Identifies the row, by a digest of its values.
      - *source
      - *source_file
      - *source_line

  - name: list_entries
    description: One row per person, organisation, vessel or aircraft on a list, as its main file gives it.
    columns:
      - &entry_id
        name: entry_id
        description: The entry's id on its list.
      - name: kind
        description: '`person`, `organisation`, `vessel` or `aircraft`. Empty if unknown.'
      - name: name
        description: Its main name.
      - name: date_of_birth
        description: One whole date of birth, for a list that has such a column.
      - &aliases
        name: aliases
        description: Other names.
      - &weak_aliases
        name: weak_aliases
        description: Names too vague to rely on alone.
      - &birth_dates
        name: birth_dates
        description: Birth dates, months, years or ranges, such as `1974`, `circa 1960` or `1958 to 1962`.
      - &identifiers
        name: identifiers
        description: Passport, registration and other numbers.
      - &list_countries
        name: countries
        description: Countries of nationality, address or flag.
      - &addresses
        name: addresses
        description: Addresses, each on one line.
      - name: programs
        description: The sanctions programmes that it is listed under.
      - name: remarks
        description: Clauses in OFAC's notation, from which birth dates, aliases and identifiers are taken.
      - name: note
        description: Any other text about it.
      - name: record_key
        description: '`<source>:<entry_id>`.'
      - *source
      - *source_file
      - *source_line

  - name: list_details
    description: One row per further alias, address or other detail of a list entry.
    columns:
      - *entry_id
      - name: detail_id
        description: Tells the row from the entry's others, in all of the list's files.
      - *aliases
      - *weak_aliases
      - *birth_dates
      - *identifiers
      - *list_countries
      - *addresses
      - name: remarks
        description: The continuation of the entry's remarks.
      - name: entry_key
        description: The record key that entry_id stands for.
      - *source
      - *source_file
      - *source_line

  - name: documents
    description: >
      One row per party of each XML or JSON document that was ever received, as it came. A later document
      replaces the party's record, and the earlier one stays here.
    columns:
      - {name: record_key, description: The party record that the document describes.}
      - {name: document_id, description: "The file, the start of its hash, and the position."}
      - {name: customer_id, description: The party's id in its source.}
      - {name: format, description: "`xml` or `json`."}
      - name: content
        description: >
          The largest element that holds this party and no other, character for character. For a document of one
          party, the whole document.
      - {name: sha256, description: The SHA-256 of the content in UTF-8.}
      - {name: file_sha256, description: The SHA-256 of the file's bytes.}
      - {name: position, description: "The party's number in the file, from 1."}
      - {name: folder_date, description: The date of the file's folder.}
      - {name: received_on, description: The business date that read the file.}
      - {name: received_at, description: "When the file was last written, in UTC."}
      - {name: provenance, description: "The upstream provenance events, as a JSON array in NiFi's form, if there are any."}
      - {name: party_offset, description: The byte of the content at which the party's own element starts.}
      - {name: frame_before, description: "The document's text between the party before, or its start, and the content."}
      - {name: frame_after, description: "For a document's last party, the text after the content."}
      - *source
      - *source_file
      - *source_line
