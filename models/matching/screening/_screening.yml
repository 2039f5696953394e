version: 2

models:
  - name: int_list_entries_assembled
    description: One row per list entry, with its details and what its remarks say.
    columns:
      - &entry_key {name: record_key, description: "`<list>:<the entry's id>`, such as `ofac:2674`."}
      - &source {name: source, description: The list.}
      - &entry_id {name: entry_id, description: Its id on the list.}
      - &kind {name: kind, description: "`person`, `organisation`, `vessel` or `aircraft`. Empty if unknown."}
      - &name {name: name, description: Its main name.}
      - &aliases {name: aliases, description: "Its other names, former ones and those in other scripts included."}
      - &weak_aliases {name: weak_aliases, description: Names that the list marks as too vague to rely on alone.}
      - &birth_dates {name: birth_dates, description: "Its birth dates, years and ranges, as the list writes them."}
      - &birth_periods
        name: birth_periods
        description: The first and last day of each. Empty if any of them cannot be read.
      - &identifiers {name: identifiers, description: "Passport, registration, IMO, wallet and other numbers."}
      - &countries {name: countries, description: "Countries of nationality, address or flag, as written."}
      - &addresses {name: addresses, description: "Its addresses, each on one line."}
      - &programs {name: programs, description: The sanctions programmes that it is listed under.}
      - &remarks {name: remarks, description: "OFAC's remarks, with their continuation."}
      - &note {name: note, description: Any other text about it.}

  - name: list_entry
    description: A person, organisation, vessel or aircraft on a sanctions or other watch list.
    columns:
      - {name: node_id, description: The node's stable id.}
      - {name: label, description: Its main name.}
      - *entry_key
      - *source
      - *entry_id
      - *kind
      - *name
      - *aliases
      - *weak_aliases
      - *birth_dates
      - *birth_periods
      - *identifiers
      - *countries
      - *addresses
      - *programs
      - *remarks
      - *note

  - name: screening_hits
    description: One row per screened record and list entry that resemble each other. A hit merges nothing.
    columns:
      - &record_key {name: record_key, description: The screened record.}
      - &record_type
        name: record_type
        description: Its node type, `customer` (owners too) or `derived_entity` (a counterparty).
      - &list_key {name: list_key, description: The list entry's record key.}
      - {name: list_type, description: "The entry's node type, `list_entry` or `external_entity`."}
      - &list {name: list, description: The list of lists.csv.}
      - &category {name: category, description: The list's category.}
      - &score {name: score, description: From the list's threshold to 1.}
      - {name: route, description: "`review`, or `auto` from the list's auto_threshold. Sanctions are always `review`."}
      - &status {name: status, description: "`pending` until reviewed, `accepted` if confirmed or automatic, `rejected` if cleared."}
      - &evidence {name: evidence, description: JSON with what agreed and what did not.}
      - {name: decision_id, description: The latest decision on the pair.}
      - {name: reopened_by, description: "Set when the record or the entry has changed since, which ends a clearance."}

  - name: screening_hit
    description: One edge per hit that has not been rejected, from the screened record to the list entry.
    columns:
      - {name: edge_id, description: The edge's stable id.}
      - {name: source_node_id, description: The screened node.}
      - {name: target_node_id, description: The list entry's node.}
      - {name: source_type, description: The screened node's type.}
      - {name: source_key, description: The screened node's record key.}
      - {name: target_type, description: The list entry's node type.}
      - {name: target_key, description: The list entry's record key.}
      - {name: edge_key, description: The list. It keeps the edge's id when the score changes.}
      - *list
      - *category
      - *score
      - *status
      - *evidence

  - name: screening_runs
    description: One row per business date and list that was screened against.
    columns:
      - &business_date {name: business_date, description: The date of the run.}
      - *list
      - *category
      - &list_version
        name: list_version
        description: The SHA-256 of the SHA-256s of the list's files, in hex, sorted and joined.
      - &list_date {name: list_date, description: The date of the newest folder that those files came from.}
      - {name: files, description: Each of those files with its SHA-256.}
      - &rules
        name: rules
        description: A hash of the library's code, the seeds about names, and the list's threshold and strictness.
      - {name: threshold, description: The least score of a hit.}
      - {name: entries, description: The list's entries that have a name or an identifier.}
      - {name: subjects, description: "Customers, owners and counterparties that have a name or an identifier."}
      - {name: changed_entries, description: "Entries that were new or changed, or whose rules were."}
      - {name: changed_subjects, description: Subjects that were new or changed.}

  - name: screenings
    description: >
      One row per record and list that the latest run screened it against, or per hit where it has any.
      Read it with `--as-of` for a past date.
    columns:
      - *business_date
      - *record_key
      - *record_type
      - *list
      - *list_version
      - *list_date
      - *rules
      - {name: result, description: "`clear`, or the hit's status."}
      - *list_key
      - *score
