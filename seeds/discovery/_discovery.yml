version: 2

seeds:
  - name: data_classes
    description: One row per kind of personal data that is looked for in documents.
    config: {meta: {key: [data_class]}}
    columns:
      - name: data_class
        description: Its name in findings and in the inventory.
        data_type: varchar
        config: {meta: {required: true}}
      - name: compared_with
        description: The customers' values that it can equal. The class with `name` is found by their names.
        data_type: varchar
        config: {meta: {values: [email, phone, identifier, name, card, account]}}
      - name: joins
        description: Whether a customer's value of this class is enough to link a file to that customer.
        data_type: boolean
        config: {meta: {default: false}}
      - name: also_called
        description: Other scanners' names for the class, separated by `|`.
        data_type: varchar

  - name: data_patterns
    description: One row per way in which a class is written. Where two match the same text, the first counts.
    config:
      meta:
        replaced_by: [data_class, pattern]
        case_matters: true
    columns:
      - name: data_class
        description: A class of data_classes.
        data_type: varchar
        config: {meta: {required: true}}
      - name: pattern
        description: A regular expression in RE2's syntax.
        data_type: varchar
        config: {meta: {required: true}}
      - name: checksum
        description: "`luhn`, `email`, `phone`, `phone:<countries>`, or a module of python-stdnum such as `nl.bsn`."
        data_type: varchar
      - name: label
        description: A regular expression for words that must stand just before the value, or head its column.
        data_type: varchar
      - {name: description, description: What the row is for., data_type: varchar}

  - name: scanner_columns
    description: One row per column of another scanner's log.
    config: {meta: {key: [log, field]}}
    columns:
      - name: log
        description: A pattern for the names of the logs among the landed documents, such as `dlp_*.csv`.
        data_type: varchar
        config: {meta: {required: true}}
      - name: field
        description: The column of privacy.findings. Each log needs file, data_class and value.
        data_type: varchar
        config:
          meta:
            required: true
            values: [file, data_class, value, position, line, file_type, bytes, owner, modified_at]
      - name: column_name
        description: The log's header for it.
        data_type: varchar
        config: {meta: {required: true}}
