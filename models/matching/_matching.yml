version: 2

models:
  - name: ruleset_problems
    description: One row per fault in the matching seeds. Any row stops the run.
    columns:
      - name: message
        description: The file, the line, the fault and its remedy.

  - name: int_matches_touched
    description: One row per left key whose matches may differ from those of the date before.
    columns:
      - {name: left_key, description: The key.}

  - name: int_pairs_scored
    description: One row per weighted ruleset and pair of nodes that reaches review.
    columns:
      - name: ruleset
        description: The ruleset of rulesets.csv that made the match.
      - name: left_key
        description: The source node's record key. Within one node type, the lower of the two keys.
      - name: right_key
        description: The target node's record key.
      - name: score
        description: From 0 to 1; the best or the worst of the ruleset's rules, as its combine says.
      - name: conclusive_score
        description: The score from the rules that may decide without a person. Empty if there are none.
      - name: evidence
        description: >
          JSON with each rule that counts and its comparisons (attributes, method, similarity, weight and
          contribution). It holds no compared values.

  - name: matches
    description: One row per ruleset and matched pair of nodes, with its route. A decided pair keeps a row when no rule scores it.
    columns:
      - name: ruleset
        description: The ruleset of rulesets.csv that made the match.
      - name: left_type
        description: The source node's type.
      - name: left_key
        description: The source node's record key. Within one node type, the lower of the two keys.
      - name: right_type
        description: The target node's type.
      - name: right_key
        description: The target node's record key.
      - name: score
        description: From 0 to 1; a learned rule's probability, or the best or the worst of the weighted rules.
      - name: route
        description: Either auto or review.
      - name: status
        description: "`accepted` or `rejected` by a decision. With none, `accepted` if automatic and else `pending`."
      - name: decision_id
        description: The decision that gave the status, on this pair or between its two entities.
      - name: reopened_by
        description: The new evidence against that decision, which still holds. Empty if there is none.
      - name: evidence
        description: JSON with each attribute's contribution, and what held the match back. It holds no compared values.

  - name: similar_to
    description: One edge per accepted match.
    columns:
      - name: edge_id
        description: The edge's stable id.
      - name: source_node_id
        description: The node on the match's left.
      - name: target_node_id
        description: The node on the match's right.
      - name: source_type
        description: The source node's type.
      - name: source_key
        description: The source node's record key.
      - name: target_type
        description: The target node's type.
      - name: target_key
        description: The target node's record key.
      - name: edge_key
        description: The ruleset, which tells apart edges between the same two nodes.
      - name: ruleset
        description: The ruleset of rulesets.csv that made the match.
      - name: score
        description: From 0 to 1; a learned rule's probability, or the best or the worst of the weighted rules.
      - name: evidence
        description: JSON with each attribute's contribution, and what held the match back. It holds no compared values.

sources:
  - name: matching
    database: memory
    tables:
      - name: statistics
        description: One row per enabled weighted ruleset, written with int_pairs_scored, with what it could not compare.
        columns:
          - name: ruleset
            description: The ruleset.
          - name: source_records
            description: Source nodes that pass the filter.
          - name: target_records
            description: Target nodes that pass the filter.
          - name: candidates
            description: Pairs that the index offered in this run, counted once for each rule and key that they share.
          - name: common_value_records
            description: Records with a value that was a blank in some comparison, being past its common_above.
          - name: long_list_records
            description: >
              Records with a list of more than 100 values, of which the first 100 in sort order were used.
          - name: oversized_blocks
            description: >
              Blocks of identical values with more than max_block_pairs pairs, which were split further.
          - name: oversized_records
            description: Records in those blocks.
          - name: unresolved_records
            description: Those of them that no further comparison of the rule could place in a smaller block.
          - name: crowded_blocks
            description: >
              Blocks of merely similar values that were still too large with nothing left to split them by, when
              blocks were last measured.

      - name: split_blocks
        description: >
          One row per weighted ruleset of more than 10,000 records, with the blocks that it splits. A rebuild takes
          its earlier dates as given.
        columns:
          - {name: ruleset, description: The ruleset.}
          - {name: fingerprint, description: A digest of the ruleset and of all else that its keys depend on.}
          - {name: source_records, description: Its source records when the blocks were measured.}
          - {name: target_records, description: Its target records then.}
          - {name: crowded_blocks, description: The blocks of similar values that nothing was left to split by.}
          - {name: similar_keys, description: The hashes of the split blocks of similar values.}
          - {name: identical_keys, description: The hashes of the split blocks of identical values.}
