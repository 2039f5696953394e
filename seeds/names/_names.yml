version: 2

seeds:
  - name: sounds
    description: One row per respelling. They apply from top to bottom, so the order matters.
    config:
      meta:
        replaced_by: [stage, written]
        case_matters: true
    columns:
      - name: stage
        description: >
          `script` rewrites a letter before transliteration, `sound` makes the spellings of one name equal,
          and `skeleton` reduces a sound to its consonants.
        data_type: varchar
        config: {meta: {required: true, values: [script, sound, skeleton]}}
      - name: written
        description: Letters to replace. `^` is the start of the word and `$` its end.
        data_type: varchar
        config: {meta: {required: true}}
      - name: read_as
        description: What replaces them, if anything.
        data_type: varchar
      - name: example
        description: What the row is for.
        data_type: varchar

  - name: nicknames
    description: One row per given name with forms that the `nicknames` package, which is English, lacks.
    config: {meta: {key: [name]}}
    columns:
      - name: name
        description: A given name, in any one spelling.
        data_type: varchar
        config: {meta: {required: true}}
      - name: nicknames
        description: Its short forms and its forms in other languages, separated by spaces.
        data_type: varchar
        config: {meta: {required: true}}

  - name: common_words
    description: Words that many unrelated names share. The bands are model-labelled estimates, not counts.
    config:
      meta:
        replaced_by: [words]
    columns:
      - name: band
        description: How little the words say. A word in no band is rare.
        data_type: varchar
        config: {meta: {required: true, values: [prefix, very_common, common, place]}}
      - name: origin
        description: A heading for the reader.
        data_type: varchar
      - name: words
        description: Words separated by spaces, each in any one spelling.
        data_type: varchar
        config: {meta: {required: true}}
