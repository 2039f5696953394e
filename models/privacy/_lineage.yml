version: 2

models:
  - name: purpose_records
    description: One row per purpose of purposes.csv and party record that may be used for it.
    columns:
      - &purpose {name: purpose, description: "The purpose, in lower case with underscores."}
      - &entity_id {name: entity_id, description: The entity.}
      - &record_key {name: record_key, description: The party record.}

# The views below are written with purpose_records.
sources:
  - name: lineage
    database: memory
    schema: privacy
    tables:
      - name: purpose_entities
        description: One row per purpose of purposes.csv and entity that may be used for it.
        columns: [*purpose, *entity_id]
      - name: consents
        description: One row per grant or withdrawal that was ever received.
        columns:
          - *record_key
          - *purpose
          - {name: granted, description: "True for a grant, false for a withdrawal."}
          - {name: ts, description: "When it was given, in UTC."}
          - {name: is_listed, description: "Whether the source still lists it. If not, only a withdrawal counts."}
          - &source {name: source, description: The source that sent the row.}
          - &source_file {name: source_file, description: The file that brought it.}
          - &source_line {name: source_line, description: Its line in that file.}
      - name: entity_consents
        description: One row per entity and purpose on which one of its records has spoken.
        columns:
          - *entity_id
          - *purpose
          - {name: granted_at, description: The latest grant that a current record still lists.}
          - {name: withdrawn_at, description: "The latest withdrawal, on any record that is in the entity or left from it."}
          - {name: granted, description: Whether there is such a grant and it is later than every withdrawal.}
      - name: sharing
        description: One row per party record each time that it was shared, by another system or by an export.
        columns:
          - *record_key
          - {name: recipient, description: Who received it.}
          - *purpose
          - {name: shared_at, description: "When, in UTC."}
          - {name: data, description: "What was shared, if the other system says."}
          - *source
          - *source_file
          - *source_line
          - {name: export_id, description: "For an export, its entry in the log of reads."}
          - {name: shared_by, description: The user who exported. Empty for the warehouse's owner.}
          - {name: command, description: The command that exported.}
          - {name: lawful_basis, description: That of the purpose. Empty if purposes.csv lacks it.}
          - {name: is_confidential, description: Whether telling the person would tip them off.}
