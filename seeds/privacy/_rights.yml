version: 2

seeds:
  - name: retention
    description: One row per rule on how long a person's data must, or may, be kept.
    config: {meta: {key: [rule]}}
    columns:
      - name: rule
        description: Its name, which a refused erasure gives.
        data_type: varchar
        config: {meta: {required: true}}
      - name: basis
        description: >
          `account` keeps an account's holders, and `organisation` those related to an organisation that has one,
          while it is open and for `years` after. With `expiry`, `fcg subject expire` finds those idle for longer.
        data_type: varchar
        config: {meta: {required: true, values: [account, organisation, expiry]}}
      - name: source
        description: The source of the account or, with `expiry`, of the record. Empty for any.
        data_type: varchar
      - name: years
        description: The period.
        data_type: integer
        config: {meta: {required: true}}
      - name: description
        description: The law or policy behind it.
        data_type: varchar

  - name: disclosures
    description: One row per input table, with what a subject report shows of it. Nothing else is shown.
    config: {meta: {key: [input_table]}}
    columns:
      - name: input_table
        description: As in input_columns.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: title
        description: The heading of its section.
        data_type: varchar
      - name: columns
        description: The columns that are shown, separated by `|`.
        data_type: varchar
      - name: sole_columns
        description: Shown unless the account is joint, where they may be about another holder.
        data_type: varchar
      - name: secret_columns
        description: Left out on purpose, or `*` for all others. The command names any that no list has.
        data_type: varchar
