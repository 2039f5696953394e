version: 2

seeds:
  - name: survival
    description: Which of its records' values an entity's golden record shows. One row per rule.
    config: {meta: {key: [attributes]}}
    columns:
      - name: attributes
        description: >
          A property of graph.customer, or `*` for those that no row names. Several joined by `|` are taken from
          one record, which the first of them chooses.
        data_type: varchar
        config: {meta: {required: true}}
      - name: rule
        description: How the value is chosen.
        data_type: varchar
        config:
          meta: {required: true, values: [latest, source_precedence, most_common, longest, highest, all_distinct]}
      - name: tie_break
        description: A second rule, for records that the first cannot tell apart.
        data_type: varchar
        config: {meta: {default: latest, values: [latest, source_precedence, most_common, longest, highest]}}
      - name: sources
        description: For `source_precedence`, sources joined by `|`, the most trusted first.
        data_type: varchar
