version: 2

sources:
  - name: rights
    database: memory
    schema: privacy
    tables:
      - name: erasures
        description: One row per erasure that has been carried out.
        columns:
          - {name: erasure_id, description: Its entry in the ledger.}
          - {name: erased_on, description: The latest business date when it was asked for.}
          - {name: erased_by, description: "The user or, without one, the login."}
          - {name: records, description: How many party records it erased.}
          - {name: accounts, description: "How many accounts, with their transactions, it erased."}
      - name: readmissions
        description: One row per erasure that ended because the person became a customer again.
        columns:
          - {name: business_date, description: From this date their rows are loaded again.}
          - {name: erasure_id, description: As in erasures.}
