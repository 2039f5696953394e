version: 2

models:
  - name: entity_members
    description: One row per current party record, with the entity that it belongs to.
    columns:
      - &entity_id {name: entity_id, description: "The entity's id, which lasts from date to date."}
      - &record_key {name: record_key, description: The party record's key.}

# These tables are written by entity_members.
sources:
  - name: entities
    database: memory
    schema: resolution
    tables:
      - name: entity_changes
        description: One row per entity and business date on which it changed.
        columns:
          - &business_date {name: business_date, description: The date of the change.}
          - *entity_id
          - {name: change, description: "`new`, `updated`, `merged`, `split` or `deleted`."}
          - {name: related_id, description: The entity that it was merged into or split from.}

      - name: retired_ids
        description: One row per id that is no longer an entity's.
        columns:
          - &retired_id {name: retired_id, description: The id that went out of use.}
          - {name: retired_on, description: The date on which it did.}
          - {name: cause, description: "`automatic` or `manual` for a merge, `imported`, `deleted` or `returned`."}
          - &decision_id {name: decision_id, description: The decision behind a manual merge.}
          - &successor_id {name: successor_id, description: The entity that took most of its records.}
          - {name: last_id, description: "The end of its chain of successors, even if that was deleted."}
          - &resolved {name: entity_id, description: The entity that it resolves to. Empty if that was deleted.}

      - name: merge_map
        description: One row per id that a merge retired.
        columns:
          - *business_date
          - *retired_id
          - *successor_id
          - *resolved
          - {name: merge_type, description: "`automatic`, or `manual` if a decision joined it to the others."}
          - *decision_id

      - name: former_ids
        description: One row per record for which an id of a former system was imported.
        columns:
          - *record_key
          - {name: former_id, description: The imported id.}
          - {name: entity_id, description: The record's entity when the id was applied. Empty until it arrives.}

      - name: entity_ids
        description: One row per id that an entity has or had.
        columns:
          - {name: id, description: "The id, as text."}
          - {name: kind, description: "`current`, `retired`, `former` or `withdrawn`."}
          - *resolved

      - name: entities
        description: One row per entity, with its golden record. Each property of graph.customer has two columns.
        columns:
          - *entity_id
          - &record_count {name: record_count, description: How many records it has.}
          - {name: customer_type, description: &value "The value that survives."}
          - {name: customer_type_record_key, description: &origin "The record that it came from."}
          - {name: full_name, description: *value}
          - {name: full_name_record_key, description: *origin}
          - {name: given_name, description: *value}
          - {name: given_name_record_key, description: *origin}
          - {name: family_name, description: *value}
          - {name: family_name_record_key, description: *origin}
          - {name: date_of_birth, description: *value}
          - {name: date_of_birth_record_key, description: *origin}
          - {name: gender, description: *value}
          - {name: gender_record_key, description: *origin}
          - {name: national_id, description: *value}
          - {name: national_id_record_key, description: *origin}
          - {name: phone, description: *value}
          - {name: phone_record_key, description: *origin}
          - {name: email, description: *value}
          - {name: email_record_key, description: *origin}
          - {name: address, description: *value}
          - {name: address_record_key, description: *origin}
          - {name: city, description: *value}
          - {name: city_record_key, description: *origin}
          - {name: postcode, description: *value}
          - {name: postcode_record_key, description: *origin}
          - {name: country, description: *value}
          - {name: country_record_key, description: *origin}
          - {name: nationality, description: *value}
          - {name: nationality_record_key, description: *origin}
          - {name: occupation, description: *value}
          - {name: occupation_record_key, description: *origin}
          - {name: jurisdiction, description: *value}
          - {name: jurisdiction_record_key, description: *origin}
          - {name: business_domains, description: *value}
          - {name: business_domains_record_key, description: *origin}
          - {name: is_customer, description: *value}
          - {name: is_customer_record_key, description: *origin}
          - {name: updated_at, description: *value}
          - {name: updated_at_record_key, description: *origin}
          - {name: name, description: *value}
          - {name: name_record_key, description: *origin}
          - {name: other_names, description: &values "The distinct values of all its records."}
          - {name: other_names_record_key, description: &origins "The record that each came from."}
          - {name: other_addresses, description: *values}
          - {name: other_addresses_record_key, description: *origins}
          - {name: other_phones, description: *values}
          - {name: other_phones_record_key, description: *origins}
          - {name: other_emails, description: *values}
          - {name: other_emails_record_key, description: *origins}
          - {name: other_identifiers, description: *values}
          - {name: other_identifiers_record_key, description: *origins}

  - name: entity_graph
    database: memory
    schema: graph
    tables:
      - name: entity
        description: One node per entity. Its golden record is in resolution.entities.
        columns:
          - {name: node_id, description: "A stable id, derived from the node's type and key."}
          - {name: record_key, description: "`entity:<entity_id>`."}
          - {name: label, description: The name in its golden record.}
          - *entity_id
          - *record_count

      - name: has_record
        description: One edge from each entity to each of its records.
        columns:
          - {name: edge_id, description: "A stable id, derived from the edge's type and nodes."}
          - {name: source_node_id, description: The entity's node.}
          - {name: target_node_id, description: The record's node.}
          - {name: source_type, description: "`entity`."}
          - {name: source_key, description: "`entity:<entity_id>`."}
          - {name: target_type, description: "`customer`."}
          - {name: target_key, description: The record's key.}
