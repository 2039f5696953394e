sources:
  - name: audit
    database: memory
    description: The record of each run, which the run keeps itself so that failed ones are there too.
    tables:
      - name: runs
        description: One row per `dbt run`.
        columns:
          - &run_id {name: run_id, description: "The run. Ids sort by start."}
          - &business_date {name: business_date, description: "The business date that it ran."}
          - name: status
            description: "`success` (published), `partial` (a selector left models out), `failed`, `interrupted` or `running`."
          - {name: started_at, description: "When it started, in UTC."}
          - {name: finished_at, description: "When it ended, in UTC."}
          - {name: configuration_sha256, description: "One hash of all seeds, models, macros and the library."}
          - {name: message, description: "Why it published nothing."}
      - name: notices
        description: One row per warning or override of a run.
        columns:
          - *run_id
          - *business_date
          - {name: kind, description: "`warning` or `override`."}
          - {name: message, description: "What was printed."}
      - name: steps
        description: One row per run and model.
        columns:
          - *run_id
          - *business_date
          - {name: model, description: "The dbt model."}
          - {name: stage, description: "Its folder under models/."}
          - {name: status, description: "dbt's status for it."}
          - {name: seconds, description: "How long it took."}
      - name: configuration_files
        description: One row per run and file of the project.
        columns:
          - *run_id
          - *business_date
          - {name: file, description: "A seed, model or macro file, or `python/` for the library."}
          - {name: sha256, description: "The hash of its content."}

models:
  - name: dangling_edges
    description: One row per edge that is held out of the graph until its missing node arrives.
    columns:
      - {name: edge_type, description: "The edge's type."}
      - {name: source_type, description: "The type of the node at which it starts."}
      - {name: source_key, description: "That node's key."}
      - {name: target_type, description: "The type of the node at which it ends."}
      - {name: target_key, description: "That node's key."}
      - {name: missing_end, description: "`source` if that node is missing, else `target`."}

  - name: reconciliation
    description: One row per business date, input table and currency, comparing the inputs with the graph.
    columns:
      - {name: business_date, description: "The business date."}
      - {name: input_table, description: "The input table. Transactions count while they are in the window."}
      - {name: currency, description: "The transactions' currency. Money is never added across currencies."}
      - {name: input_rows, description: "Rows in the input table."}
      - {name: graph_rows, description: "Rows that the graph accounts for: nodes, edges, paired legs and dangling edges."}
      - {name: input_amount, description: "The sum of the transactions' amounts, without their signs."}
      - {name: graph_amount, description: "The same sum over the edges and their paired legs."}

  - name: redaction_checked
    description: Stops the run when a rule that withholds a value has a mistyped name, and a later rule may show it.
    columns:
      - name: message
        description: The rule's line and the name.

  - name: reconciliation_checked
    description: The gate on `reconciliation`. It is empty in every published date.
    columns:
      - {name: message, description: "What does not reconcile."}
