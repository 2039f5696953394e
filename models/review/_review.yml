version: 2

models:
  - name: verdicts
    description: One row per pair of nodes on which a decision stands.
    columns:
      - &left_type {name: left_type, description: "The first node's type. Customers come first, then counterparties."}
      - &left_key {name: left_key, description: "Its record key. Within one node type, the lower of the two."}
      - &right_type {name: right_type, description: The other node's type.}
      - &right_key {name: right_key, description: Its record key.}
      - {name: is_match, description: True for an approval and false for a rejection.}
      - &decision_id {name: decision_id, description: The decision's number in the ledger.}
      - name: seen
        description: >
          The records when they were decided: the run that had published them, a digest of what screening
          compares, and the names of the attributes that agreed and that differed. It holds no values.
      - {name: shown, description: "The ruleset, score, route and evidence of the pair's best match at that time."}
      - {name: is_present, description: Whether both nodes are in the graph.}
      - {name: is_changed, description: "For a hit, whether what screening compares has changed since."}
      - {name: new_evidence, description: What has come to speak against the verdict since. Empty if nothing has.}

# The tables below are written with verdicts.
sources:
  - name: review
    database: memory
    tables:
      - name: decisions
        description: One row per decision, superseded ones too. Reasons stay in the ledger; see `fcg review log`.
        columns:
          - *decision_id
          - *left_type
          - *left_key
          - *right_type
          - *right_key
          - {name: action, description: "`approve`, `reject`, `merge`, `split` or `undo`."}
          - {name: decided_by, description: Who decided.}
          - {name: decided_at, description: "When, in UTC. For an imported decision, its original time."}
          - {name: proposed_by, description: "Where it took two people, the first of them."}
          - {name: is_proposal, description: Whether it needed a second approver and so changed nothing itself.}
          - {name: is_imported, description: Whether it came from `fcg import`.}
          - {name: undoes, description: The decision that an undo takes back.}

      - name: ledger_positions
        description: One row per business date, with how far its run read the ledger.
        columns:
          - {name: business_date, description: The date of the run.}
          - {name: sequence, description: "The number of the last entry read, or 0."}
          - {name: hash, description: "That entry's hash, which covers every entry before it."}
