models:
  - name: has_account
    description: From a customer to an account that they hold.
    columns:
      - &edge_id {name: edge_id, description: "A stable id, derived from the edge's type, its nodes and its edge_key."}
      - &source_node_id {name: source_node_id, description: "The node at which the edge starts."}
      - &target_node_id {name: target_node_id, description: "The node at which the edge ends."}
      - &source_type {name: source_type, description: "The type of the node at which it starts."}
      - &source_key {name: source_key, description: "The key of the node at which it starts."}
      - &target_type {name: target_type, description: "The type of the node at which it ends."}
      - &target_key {name: target_key, description: "The key of the node at which it ends."}
      - &edge_key {name: edge_key, description: "Tells apart edges of this type between the same two nodes."}
      - {name: role, description: "The holder's role, as the source writes it."}

  - name: related_to
    description: From a customer to a related one.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key
      - *edge_key
      - {name: relationship, description: "The relationship, as the source writes it."}
      - {name: ownership_percent, description: "The share owned, from 0 to 100."}

  - name: transaction
    description: From payer to payee, for the dates in the window. Without a counterparty, from the account to itself.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key
      - *edge_key
      - {name: direction, description: "`debit` if the money left account_id, `credit` if it arrived."}
      - {name: amount, description: "The amount, never negative: the edge gives the direction."}
      - {name: record_key, description: "The key of the transaction."}
      - {name: transaction_id, description: "The transaction's id in its source."}
      - {name: ts, description: "When it happened, in UTC."}
      - {name: account_id, description: "The id of the account that it was booked on."}
      - {name: currency, description: "The amount's currency, in capitals."}
      - {name: channel, description: "How it was made, as the source writes it."}
      - {name: counterparty_account_id, description: "The id of the other account."}
      - {name: counterparty_name, description: "The other party's name."}
      - {name: counterparty_address, description: "The other party's address."}
      - {name: counterparty_country, description: "The other party's country."}
      - {name: counterparty_institution_id, description: "The id of the other party's institution."}
      - {name: lat, description: "Latitude of where it was made, in degrees."}
      - {name: lon, description: "Longitude of where it was made, in degrees."}
      - &source {name: source, description: "The source that sent the record."}
      - {name: is_unknown_account, description: "True if a leg is on an account that no accounts file holds."}
      - {name: booked_on, description: "The UTC date of ts, which the edges are partitioned by."}
      - {name: paired_record_key, description: "The credit leg, where the transfer appears on both its accounts."}
      - {name: paired_amount, description: "The amount of the credit leg."}
      - {name: paired_currency, description: "The currency of the credit leg."}

  - name: has_event
    description: From a customer or an account to an event about it.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key

  - name: in_case
    description: From an event to its case.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key

  - name: address_of
    description: From an external address to the external entity that has it.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key
      - *edge_key
      - {name: relationship, description: "Its type, such as `officer_of` or `registered_address`."}
      - {name: link, description: "The source's own wording, such as `shareholder of`."}
      - {name: status, description: "Its status, as the source writes it."}
      - {name: start_date, description: "The day it began."}
      - {name: end_date, description: "The day it ended."}
      - {name: leak, description: "The leak that it was published from."}

  - name: external_relationship
    description: A relationship that a public data set states, such as officer_of.
    columns:
      - *edge_id
      - *source_node_id
      - *target_node_id
      - *source_type
      - *source_key
      - *target_type
      - *target_key
      - *edge_key
      - {name: relationship, description: "Its type, such as `officer_of` or `registered_address`."}
      - {name: link, description: "The source's own wording, such as `shareholder of`."}
      - {name: status, description: "Its status, as the source writes it."}
      - {name: start_date, description: "The day it began."}
      - {name: end_date, description: "The day it ended."}
      - {name: leak, description: "The leak that it was published from."}
