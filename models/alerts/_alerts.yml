version: 2

models:
  - name: alerts
    description: One row per alert, whether a rule raised it in a run, on the stream or in both.
    columns:
      - &alert_id {name: alert_id, description: "A hash of the rule, the account and the two transaction ids."}
      - &rule {name: rule, description: The name of a file in models/monitoring/.}
      - &account_id {name: account_id, description: The account's id in its source.}
      - &transaction_id {name: transaction_id, description: The latest transaction that the alert rests on.}
      - &related {name: related_transaction_id, description: "An earlier one, if the rule names one."}
      - &ts {name: ts, description: "The time of transaction_id, in UTC."}
      - &severity {name: severity, description: "`low`, `medium`, `high` or `critical`."}
      - &evidence {name: evidence, description: "The rule's further columns, as a JSON object."}

  - name: streamed_alerts
    description: One row per alert that the stream has raised and a run has taken in.
    columns:
      - *alert_id
      - *rule
      - *account_id
      - *transaction_id
      - *related
      - *ts
      - *severity
      - *evidence
      - &account_key {name: account_key, description: The record key that account_id stands for.}
      - {name: sequence, description: The number of the stream's batch.}

# These tables are written by alerts.
sources:
  - name: monitoring
    database: memory
    schema: monitoring
    tables:
      - name: raised_alerts
        description: The rows of alerts, with their keys and who raised them.
        columns:
          - *alert_id
          - *rule
          - *account_id
          - *transaction_id
          - *related
          - *ts
          - *severity
          - *evidence
          - *account_key
          - {name: record_key, description: The key of the alert's event node.}
          - {name: raised_by, description: "`run`, `stream` or `both`."}

      - name: rules
        description: One row per rule.
        columns:
          - *rule
          - {name: look_back_seconds, description: How far before an alert its transactions can lie.}
          - {name: key, description: "What they share: `account` or `entity`."}
          - {name: severity, description: That of its alerts that select none.}
          - {name: reads_own_account, description: Whether it reads only the alert's account's transactions and seeds.}
