version: 2

seeds:
  - name: purposes
    description: One row per purpose for which personal data is used or shared.
    config: {meta: {key: [purpose]}}
    columns:
      - name: purpose
        description: Its name, as consents and sharing give it. Letter case and punctuation do not matter.
        data_type: varchar
        config: {meta: {required: true}}
      - name: lawful_basis
        description: >
          `consent` admits the entities that granted it, `legitimate_interests` those that have not withdrawn,
          and the others everybody.
        data_type: varchar
        config:
          meta:
            required: true
            values: [consent, contract, legal_obligation, vital_interests, public_task, legitimate_interests]
      - name: is_confidential
        description: True if telling a person of sharing for this purpose would tip them off.
        data_type: boolean
        config: {meta: {default: false}}
      - name: description
        description: What it covers.
        data_type: varchar
      - name: telltale_words
        description: >
          For a confidential purpose, words separated by `|`. A subject report leaves out a document whose path or
          kept text has one.
        data_type: varchar
