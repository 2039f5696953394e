version: 2

seeds:
  - name: lists
    description: One row per list that customers, their owners and counterparties are screened against.
    config: {meta: {key: [list]}}
    columns:
      - name: list
        description: A source of sources.csv that sends list_entries or external_entities.
        data_type: varchar
        config: {meta: {required: true}}
      - name: category
        description: What being on it means. Any category but `sanctions` needs more evidence for a hit.
        data_type: varchar
        config: {meta: {required: true, values: [sanctions, pep, leak, adverse_media, enforcement, internal, other]}}
      - name: enabled
        description: False stops screening against the list and withdraws its hits. Its entries stay in the graph.
        data_type: boolean
        config: {meta: {default: true}}
      - name: threshold
        description: The least score of a hit. Empty takes the engine's default.
        data_type: double
      - name: auto_threshold
        description: The least score of a hit that is accepted without review; by default none is. Not for sanctions.
        data_type: double
