version: 2

models:
  - name: int_records_grouped
    description: One row. Building it groups the party records, and writes the tables below.
    columns:
      - {name: grouped_records, description: Records that share an entity with another.}

sources:
  - name: resolution
    database: memory
    tables:
      - name: groups
        description: One row per party record that shares its entity with another.
        columns:
          - {name: record_key, description: The record's key.}
          - {name: group_key, description: The lowest key of those that it is grouped with.}

      - name: merges
        description: One row per link that joined two records or groups of records into one entity.
        columns:
          - &left_key {name: left_key, description: The lower of the two record keys.}
          - &right_key {name: right_key, description: The higher one.}
          - {name: step, description: The link's place in the order in which its entity was assembled.}
          - {name: score, description: The learned score. Empty for a given link.}
          - {name: pooled, description: Whether a side was a group of records, judged by all its values.}
          - {name: given, description: Whether it is an automatic match of a weighted ruleset that merges.}
          - {name: decision_id, description: "The decision that made the link, if a person did."}

  - name: learned
    database: memory
    schema: matching
    tables:
      - name: models
        description: One row per pipeline, kind of party and version of its learned model. The highest version is in use.
        columns:
          - &business_date {name: business_date, description: The date of the run.}
          - &pipeline {name: pipeline, description: The pipeline.}
          - &kind {name: kind, description: "`person` or `organisation`."}
          - &version {name: version, description: "The model's version, counted from 1 for each kind."}
          - {name: reason, description: "Why it was trained: `first load`, `provisional` or `requested`."}
          - {name: provisional, description: "Whether it was trained on fewer than 1,000 records."}
          - &records {name: records, description: Records of this kind.}
          - {name: decisions, description: Reviewers' decisions that it was trained with.}
          - &candidate_recall
            name: candidate_recall
            description: Of a sample of pairs inside entities, the share that has one of the model's keys in common.
          - {name: merged_share, description: The share of records that were in an entity with another.}
          - {name: model, description: "JSON with its keys, priors, level shares and fill rates. It holds no values."}

      - name: census
        description: One row per value that several records hold, as the learned rule counts them.
        columns:
          - *pipeline
          - *kind
          - {name: measure, description: "The attribute, or a measure of the words in organisations' names."}
          - {name: term, description: "A 31-bit hash of the value, or -1 for the measure's total."}
          - {name: holders, description: "How many records hold it, to within a quarter."}

      - name: index_loads
        description: One row per business date and index that was loaded on it.
        columns:
          - *business_date
          - {name: name, description: The index.}
          - {name: fingerprint, description: A digest of the rules and code that it was built by.}
          - {name: rebuilt, description: Whether every record was read.}
          - {name: inserted, description: Rows added.}
          - {name: updated, description: Rows changed.}
          - {name: deleted, description: Rows removed.}
          - {name: reconciled, description: Whether it was compared with its records before and after.}
          - {name: repaired, description: Rows that did not agree with their records beforehand.}

      - name: learned_runs
        description: One row per business date on which the learned rule ran, pipeline and kind of party.
        columns:
          - *business_date
          - *pipeline
          - *kind
          - *version
          - *records
          - {name: candidates, description: Pairs of records that share a key.}
          - {name: refined_records, description: "Records in blocks too large for all pairs, which were split further."}
          - {name: merged_records, description: Records that are in an entity with another.}
          - *candidate_recall

      - name: drift
        description: One row per business date on which the learned rule ran, pipeline, kind of party and measure.
        columns:
          - *business_date
          - *pipeline
          - *kind
          - *version
          - {name: measure, description: "`records`, `share merged` or `<attribute> filled`."}
          - {name: trained, description: Its value when the model was trained.}
          - {name: observed, description: Its value on this date.}
          - {name: drifted, description: Whether the two are far enough apart for a warning.}

      - name: learned_pairs
        description: One row per match of the learned ruleset, on its way to matching.matches.
        columns:
          - *left_key
          - *right_key
          - {name: score, description: The probability that the two are one party.}
          - {name: ruleset, description: The learned ruleset.}
          - {name: route, description: Either auto or review.}
          - {name: evidence, description: JSON from which the score can be recomputed.}

      - name: held_pairs
        description: One row per automatic match of a weighted ruleset that merges, whose records stayed apart.
        columns:
          - *left_key
          - *right_key
          - {name: held_by, description: A JSON list of the reasons.}
