version: 2

seeds:
  - name: question_settings
    description: One row per number that a question reads with `setting(question, name)`.
    config: {meta: {key: [question, setting]}}
    columns:
      - &question
        name: question
        description: The name of a file in models/questions/.
        data_type: varchar
        config: {meta: {required: true}}
      - name: setting
        description: The name that the question's SQL asks for.
        data_type: varchar
        config: {meta: {required: true}}
      - name: value
        description: The number.
        data_type: decimal(18, 6)
        config: {meta: {required: true}}
      - name: description
        description: What it means.
        data_type: varchar

  - name: question_amounts
    description: One row per question and currency, with the transactions that count.
    config: {meta: {key: [question, currency]}}
    columns:
      - *question
      - name: currency
        description: A currency code, or `*` for every other currency and for none.
        data_type: varchar
        config: {meta: {required: true}}
      - name: least_amount
        description: The smallest amount that counts.
        data_type: decimal(18, 2)
        config: {meta: {default: 0}}
      - name: most_amount
        description: The largest amount that counts, if any. For structuring, the threshold that is being avoided.
        data_type: decimal(18, 2)
      - name: channels
        description: The channels that count, such as `cash|atm`. Empty counts all.
        data_type: varchar

  - name: ownership_words
    description: >
      One row per relationship whose bearing on ownership is known. Any other is a holding of `customer` in
      `related_customer` when it has an ownership_percent.
    config: {meta: {key: [relationship]}}
    columns:
      - name: relationship
        description: As `relationships` writes it. Letter case, spaces and punctuation do not count.
        data_type: varchar
        config: {meta: {required: true}}
      - name: owner
        description: Which of the row's two parties owns the other.
        data_type: varchar
        config: {meta: {required: true, values: [customer, related_customer, neither]}}
