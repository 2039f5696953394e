version: 2

seeds:
  - name: users
    description: One row per person or program that can be named with `--user`.
    config: {meta: {key: [user_name]}}
    columns:
      - name: user_name
        description: The name, in any letter case.
        data_type: varchar
        config: {meta: {required: true}}
      - name: role
        description: A role of roles.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: jurisdictions
        description: "Such as `GB|US`. `-` stands for records without one, and `*` for all. Empty grants none."
        data_type: varchar
      - name: business_domains
        description: "Letters, such as `RP`. `-` stands for records without one, and `*` for all. Empty grants none."
        data_type: varchar

  - name: roles
    description: One row per role, with its permissions and the limits that apply to it.
    config: {meta: {key: [role]}}
    columns:
      - name: role
        description: The role's name.
        data_type: varchar
        config: {meta: {required: true}}
      - name: read
        description: May read published data.
        data_type: boolean
        config: {meta: {default: false}}
      - name: decide
        description: May decide on matches and hits.
        data_type: boolean
        config: {meta: {default: false}}
      - name: edit_rules
        description: May try out and change rules.
        data_type: boolean
        config: {meta: {default: false}}
      - name: export
        description: May export.
        data_type: boolean
        config: {meta: {default: false}}
      - name: erase
        description: May erase personal data.
        data_type: boolean
        config: {meta: {default: false}}
      - name: redact_values
        description: Whether redaction_rules.csv applies.
        data_type: boolean
        config: {meta: {default: true}}
      - name: limit_records
        description: Whether the user's jurisdictions and business domains apply.
        data_type: boolean
        config: {meta: {default: true}}
      - name: ingest
        description: May send documents to the REST API.
        data_type: boolean
        config: {meta: {default: false}}

  - name: jurisdictions
    description: One row per jurisdiction that users can be given.
    config: {meta: {key: [jurisdiction]}}
    columns:
      - name: jurisdiction
        description: The code, as records have it.
        data_type: varchar
        config: {meta: {required: true}}
      - name: name
        description: What it stands for.
        data_type: varchar

  - name: business_domains
    description: One row per business domain that users can be given.
    config: {meta: {key: [business_domain]}}
    columns:
      - name: business_domain
        description: One letter or digit, as records have it.
        data_type: varchar
        config: {meta: {required: true}}
      - name: name
        description: What it stands for.
        data_type: varchar

  - name: redaction_rules
    description: One row per rule. A property follows the first rule that names it, and is hidden if none does.
    config: {meta: {key: [sequence]}}
    columns:
      - name: sequence
        description: The lowest comes first.
        data_type: integer
        config: {meta: {required: true}}
      - name: element
        description: Whether the label is a node type, an edge type, or the rule of an alert whose evidence is meant.
        data_type: varchar
        config: {meta: {required: true, values: [node, edge, alert]}}
      - name: label
        description: "Node or edge types, separated by `|`, or `*` for all."
        data_type: varchar
        config: {meta: {required: true}}
      - name: property
        description: "Properties, separated by `|`, or `*` for all."
        data_type: varchar
        config: {meta: {required: true}}
      - name: redaction
        description: What is shown of the value.
        data_type: varchar
        config: {meta: {required: true, values: [show, hide, mask, last_four, year_only, pseudonym]}}
