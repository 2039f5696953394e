version: 2

seeds:
  - name: rulesets
    description: One row per ruleset, which matches nodes of a source type with nodes of a target type.
    config: {meta: {key: [ruleset]}}
    columns:
      - name: ruleset
        description: The ruleset's name.
        data_type: varchar
        config: {meta: {required: true}}
      - name: source_type
        description: The node type on the left of its matches.
        data_type: varchar
        config: {meta: {required: true}}
      - name: target_type
        description: The node type on the right, which may be the same.
        data_type: varchar
        config: {meta: {required: true}}
      - name: source_filter
        description: A SQL condition on a source node's properties. Empty takes every node.
        data_type: varchar
      - name: target_filter
        description: The same for target nodes.
        data_type: varchar
      - name: enabled
        description: False stops the ruleset and withdraws its matches.
        data_type: boolean
        config: {meta: {default: true}}
      - name: combine
        description: Whether a pair scores as its best rule or as its worst.
        data_type: varchar
        config: {meta: {values: [max, min], default: max}}
      - name: review_threshold
        description: The least score that is kept.
        data_type: decimal(9, 6)
        config: {meta: {default: 0.7}}
      - name: auto_threshold
        description: The least score that is accepted without review.
        data_type: decimal(9, 6)
        config: {meta: {default: 0.8}}
      - name: min_compared_weight
        description: How much of a rule's weight must be non-blank on both sides for an automatic match.
        data_type: decimal(9, 6)
        config: {meta: {default: 0.6}}
      - name: max_block_pairs
        description: The most pairs taken from records that share values; a larger block is split further.
        data_type: bigint
        config: {meta: {default: 5000}}
      - name: description
        description: What a match means.
        data_type: varchar
      - name: merges
        description: True joins its automatic matches into entities. Only from customer to customer.
        data_type: boolean
        config: {meta: {default: false}}
      - name: pipelines
        description: The pipelines whose party records it matches, separated by |. Empty is all.
        data_type: varchar

  - name: pipelines
    description: One row per pipeline, which resolves the party records of its sources apart from all others.
    config: {meta: {key: [pipeline]}}
    columns:
      - name: pipeline
        description: The pipeline's id.
        data_type: varchar
        config: {meta: {required: true}}
      - name: sources
        description: Its sources, separated by |. The one pipeline that leaves this empty takes all others.
        data_type: varchar
      - name: description
        description: What it is for.
        data_type: varchar

  - name: rules
    description: One row per rule of a ruleset.
    config: {meta: {key: [ruleset, rule]}}
    columns:
      - name: ruleset
        description: A ruleset of rulesets.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: rule
        description: The rule's name within its ruleset.
        data_type: varchar
        config: {meta: {required: true}}
      - name: kind
        description: >
          How the rule scores. A weighted rule is a weighted average of its comparisons. A learned rule is a
          probability from a model trained on the attributes of party_attributes.csv.
        data_type: varchar
        config: {meta: {values: [weighted, learned], default: weighted}}
      - name: threshold
        description: The least score at which the rule counts.
        data_type: decimal(9, 6)
        config: {meta: {default: 0}}
      - name: review_only
        description: True keeps the rule from making automatic matches.
        data_type: boolean
        config: {meta: {default: false}}
      - name: description
        description: What the rule looks for.
        data_type: varchar

  - name: comparisons
    description: One row per comparison of a rule.
    config:
      meta:
        replaced_by: [ruleset, rule, source_attribute, target_attribute, normalise, method]
    columns:
      - name: ruleset
        description: A ruleset of rulesets.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: rule
        description: A rule of that ruleset in rules.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: source_attribute
        description: >
          A property of the source type. `a|b` takes the values of both, and `a+b` joins two into one. The
          best pair of values counts.
        data_type: varchar
        config: {meta: {required: true}}
      - name: target_attribute
        description: The same for the target type. Empty repeats source_attribute.
        data_type: varchar
      - name: normalise
        description: The form in which values are compared.
        data_type: varchar
        config:
          meta:
            default: text
            values:
              - verbatim
              - text
              - name
              - name_words
              - name_marks
              - name_initials
              - address
              - address_numbers
              - identifier
              - phone
              - email
      - name: method
        description: How similarity is measured. Fuzzy means levenshtein.
        data_type: varchar
        config: {meta: {values: [exact, fuzzy, levenshtein, jaro_winkler], default: levenshtein}}
      - name: threshold
        description: The least similarity that agrees; anything lower scores 0. Not used by exact.
        data_type: decimal(9, 6)
        config: {meta: {default: 0.8}}
      - name: weight
        description: The comparison's share of its rule. A rule's weights sum to 1.
        data_type: decimal(9, 6)
        config: {meta: {required: true}}
      - name: role
        description: >
          A required comparison must agree for the rule to count. A guard that disagrees keeps the rule from
          making an automatic match.
        data_type: varchar
        config: {meta: {values: [optional, required, guard], default: optional}}
      - name: common_above
        description: A value that more source records than this have is a blank. Empty sets no limit.
        data_type: integer

  - name: party_attributes
    description: One row per attribute that the learned rule compares. One that is left out is a blank.
    config: {meta: {key: [role]}}
    columns:
      - name: role
        description: What the attribute says of a party, which decides how it is compared.
        data_type: varchar
        config:
          meta:
            required: true
            values:
              [name, given_name, family_name, gender, birth_date, identifier, phone, email, address, postcode,
               city, occupation]
      - name: attribute
        description: A property of customer. `a|b` takes the values of both, and `a+b` joins two into one.
        data_type: varchar
        config: {meta: {required: true}}

  - name: words
    description: One row per word that normalising drops or respells.
    config: {meta: {key: [kind, word]}}
    columns:
      - name: kind
        description: What the word is. docs/reference/screening.md says what each kind does.
        data_type: varchar
        config:
          meta:
            required: true
            values:
              [title, honorific, legal_form, short_form, generation, patronymic, particle, connector,
               generic, abbreviation, synonym, number, street, unit, address_noise]
      - name: word
        description: One word, or a legal form of several. Letter case and punctuation do not matter.
        data_type: varchar
        config: {meta: {required: true}}
      - name: standard
        description: The spelling to compare, if not the word itself.
        data_type: varchar

  - name: placeholders
    description: One row per value that stands for no value, and is compared as a blank.
    config: {meta: {key: [placeholder]}}
    columns:
      - name: placeholder
        description: A whole value. Letter case, spaces and punctuation do not matter.
        data_type: varchar
        config: {meta: {required: true}}
