version: 2

models:
  - name: entity_members
    description: One row per current customer, with the entity that it belongs to.
    columns:
      - {name: entity_id, description: "The same for all records of one party: the node id of their lowest key."}
      - {name: record_key, description: The customer's record key.}
