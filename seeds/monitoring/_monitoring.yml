version: 2

seeds:
  - name: rule_settings
    description: One row per number that a monitoring rule reads with `rule_setting(name)`.
    config: {meta: {key: [rule, setting]}}
    columns:
      - name: rule
        description: The name of a file in models/monitoring/.
        data_type: varchar
        config: {meta: {required: true}}
      - name: setting
        description: The name that the rule's SQL asks for.
        data_type: varchar
        config: {meta: {required: true}}
      - name: value
        description: The number.
        data_type: decimal(18, 6)
        config: {meta: {required: true}}
      - name: description
        description: What it means.
        data_type: varchar
