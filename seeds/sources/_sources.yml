version: 2

seeds:
  - name: sources
    description: One row per source, which is a folder under the landing folder.
    config: {meta: {key: [source]}}
    columns:
      - name: source
        description: The folder's name, and the prefix of the source's record keys.
        data_type: varchar
        config: {meta: {required: true}}
      - name: enabled
        description: False stops reading and expecting the source's files. What was received stays.
        data_type: boolean
        config: {meta: {default: true}}
      - name: refers_to
        description: The source whose ids this one's references use, if not its own.
        data_type: varchar
      - name: description
        description: What the source is.
        data_type: varchar

  - name: source_files
    description: One row per extract, which is a kind of file that a source sends for one input table.
    config: {meta: {key: [source, extract]}}
    columns:
      - name: source
        description: A source of sources.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: extract
        description: A name for this row that never changes; what is loaded is remembered under it.
        data_type: varchar
        config: {meta: {required: true}}
      - name: pattern
        description: >
          The file's name, in any letter case, with or without .csv, .csv.gz or .parquet. `*` and `?` are
          wildcards. `{part}` is one too, and makes each text that it matches a part of its own.
        data_type: varchar
        config: {meta: {required: true}}
      - name: input_table
        description: The table of input_columns.csv that the rows go to.
        data_type: varchar
        config: {meta: {required: true}}
      - name: load_type
        description: >
          `full`: the whole of its part. `delta`: changed rows. `append`: new rows. With the last two,
          `<pattern>_deleted` lists keys to delete.
        data_type: varchar
        config: {meta: {values: [full, delta, append], default: full}}
      - name: load_order
        description: >
          Within a date's folder, files load in this order. Where two extracts hold the same record, the
          one with the higher order wins.
        data_type: integer
        config: {meta: {default: 1}}
      - name: part
        description: >
          The part of the table that the file describes; by default the extract's name. Give a delta the
          name of the full extract that it updates.
        data_type: varchar
      - name: expected
        description: True reports the extract, and fails `dbt test`, until a file has been loaded.
        data_type: boolean
        config: {meta: {default: false}}
      - name: max_age_days
        description: The extract is stale when its newest loaded folder is older than this.
        data_type: integer
      - name: max_drop_percent
        description: A full extract that shrinks by more than this stops the run.
        data_type: double
        config: {meta: {default: 30}}
      - name: max_reject_percent
        description: A file with a greater share of bad rows stops the run.
        data_type: double
        config: {meta: {default: 5}}
      - name: max_ignored_percent
        description: An optional column in which a greater share of the distinct values is bad stops the run.
        data_type: double
        config: {meta: {default: 50}}
      - name: on_conflict
        description: >
          For rows with one key and different values. `stop` stops the run; `keep_one` loads the row whose
          values sort first and rejects the others.
        data_type: varchar
        config: {meta: {values: [stop, keep_one], default: stop}}
      - name: encoding
        description: The text encoding, such as cp1252 or utf-16.
        data_type: varchar
        config: {meta: {default: utf-8}}
      - name: time_zone
        description: The zone of times that carry no offset, such as Europe/London.
        data_type: varchar
        config: {meta: {default: UTC}}
      - name: format
        description: >
          How the file is written. A `table` is CSV or Parquet. With `postgres` there is no file, and the pattern
          names a database's table. The others are publishers' list formats.
        data_type: varchar
        config:
          meta:
            values: [table, ofac_sdn, ofac_alt, ofac_add, ofac_comments, un_xml, opensanctions_csv, ftm_json, postgres]
            default: table

  - name: source_columns
    description: One row per column that a source names, computes or writes in its own way, or adds.
    config: {meta: {key: [source, input_table, extract, column_name]}}
    columns:
      - name: source
        description: A source of sources.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: input_table
        description: The input table that the column belongs to.
        data_type: varchar
        config: {meta: {required: true}}
      - name: extract
        description: The extracts that the row is for, separated by `|`; by default all of the table's.
        data_type: varchar
      - name: column_name
        description: The input table's column, or the name of an extra one.
        data_type: varchar
        config: {meta: {required: true}}
      - name: file_column
        description: Its name in the file. Of several, separated by `|`, the first with a value is taken.
        data_type: varchar
      - name: expression
        description: Instead, a scalar SQL expression over the file's columns, `source_file` and `source_line`.
        data_type: varchar
      - name: data_type
        description: The type of an extra column.
        data_type: varchar
        config: {meta: {values: [text, code, integer, number, money, boolean, date, timestamp, list]}}
      - name: format
        description: >
          For dates and times, formats of date_formats.csv, separated by `|`. For numbers, `1,234.56` or
          `1.234,56`. By default the column's own values settle it.
        data_type: varchar

  - name: source_tables
    description: One row per extract that is imported from a database. A snapshot needs none.
    config: {meta: {key: [source, extract]}}
    columns:
      - name: source
        description: A source of sources.csv.
        data_type: varchar
        config: {meta: {required: true}}
      - name: extract
        description: An extract of source_files.csv whose format is `postgres`.
        data_type: varchar
        config: {meta: {required: true}}
      - name: date_column
        description: The date or time at which a row was added or last changed. `delta` and `append` need it.
        data_type: varchar
      - name: deleted_column
        description: A column that marks a row as deleted, with anything but an empty or false value.
        data_type: varchar
      - name: lookback_days
        description: How many days before the watermark are read again, for rows that were committed late. 1 by default.
        data_type: integer
      - name: timeout_seconds
        description: How long the database may take over the table. 600 by default.
        data_type: integer

  - name: source_documents
    description: One row per source that sends XML and JSON documents. It needs no row in sources.csv.
    config: {meta: {key: [source]}}
    columns:
      - name: source
        description: The folder's name, and the prefix of the source's record keys.
        data_type: varchar
        config: {meta: {required: true}}
      - name: time_zone
        description: The zone of times that carry no offset, such as Europe/London.
        data_type: varchar
        config: {meta: {default: UTC}}
      - name: max_age_days
        description: The source is stale when its newest loaded folder is older than this.
        data_type: integer
      - name: max_reject_percent
        description: A greater share of bad documents among a run's new ones stops it.
        data_type: double
        config: {meta: {default: 5}}
      - name: max_ignored_percent
        description: An optional column in which a greater share of the distinct values is bad stops the run.
        data_type: double
        config: {meta: {default: 50}}
      - name: description
        description: What the source is.
        data_type: varchar

  - name: document_paths
    description: One row per value that is taken from documents.
    config: {meta: {key: [source, input_table, column_name]}}
    columns:
      - name: source
        description: A source of source_documents.csv. A row with none is for every source that lacks its own.
        data_type: varchar
      - name: input_table
        description: The input table that the value goes to.
        data_type: varchar
        config: {meta: {required: true, values: [documents, customers, customer_details, consents]}}
      - name: column_name
        description: >
          The column. For `documents`, it is `party` or `provenance`; for `customer_details`, the kind of value;
          and for `consents`, `each` finds the consents, from which the other paths start.
        data_type: varchar
        config: {meta: {required: true}}
      - name: path
        description: Where the value is. Of several paths, separated by `|`, the first with a value is taken.
        data_type: varchar

  - name: date_formats
    description: One row per accepted way of writing a date.
    config: {meta: {key: [format]}}
    columns:
      - name: format
        description: YYYY is the year, M or MM the month, MON its English name, and D or DD the day.
        data_type: varchar
        config: {meta: {required: true}}
      - name: example
        description: 23 March 2006 in this format.
        data_type: varchar

  - name: input_columns
    description: The contract that every source maps onto, one row per column of an input table.
    config: {meta: {key: [input_table, column_name]}}
    columns:
      - name: input_table
        description: The table, which is a model in models/inputs.
        data_type: varchar
        config: {meta: {required: true}}
      - name: column_name
        description: The column.
        data_type: varchar
        config: {meta: {required: true}}
      - name: data_type
        description: >
          Its type. A `code` is text in capitals; `money` is decimal(18, 4); a `timestamp` is in UTC; a `list`
          is several texts, which a file separates with semicolons.
        data_type: varchar
        config: {meta: {values: [text, code, integer, number, money, boolean, date, timestamp, list], default: text}}
      - name: is_key
        description: True for the columns that together identify a row within its source.
        data_type: boolean
        config: {meta: {default: false}}
      - name: is_required
        description: True when a row without a valid value is rejected.
        data_type: boolean
        config: {meta: {default: false}}
      - name: key_name
        description: >
          For an id, the column that holds it as `<source>:<id>`: `record_key` for the row's own id, and any
          other name for a reference.
        data_type: varchar
      - name: allowed_values
        description: The values it may hold, separated by `|`. Other spellings of a value follow it after `=`.
        data_type: varchar
      - name: default_value
        description: The value of an empty or absent column.
        data_type: varchar
      - name: minimum
        description: The least value of a number.
        data_type: double
      - name: maximum
        description: The greatest value of a number.
        data_type: double
