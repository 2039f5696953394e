version: 2

models:
  - name: files
    description: One row per file and input table each time a run takes it.
    columns:
      - name: business_date
        description: The business date of the run that read the file.
      - name: source
        description: The source.
      - name: input_table
        description: The input table that the file feeds.
      - name: file
        description: The file's path from the landing folder.
      - name: folder_date
        description: The date of the file's folder.
      - name: extract
        description: Its row of source_files.csv.
      - name: part
        description: The part of the table that it describes.
      - name: load_type
        description: '`full`, `delta`, `append`, `deletion` or `documents`.'
      - name: status
        description: '`loaded`, or `superseded` when a newer full extract made it needless to read.'
      - name: sha256
        description: The SHA-256 of the file's bytes.
      - name: bytes
        description: The file's size.
      - name: mapping_hash
        description: A digest of the seed rows that say how to read it.
      - name: rows_read
        description: Its rows, not counting titles, the header and empty rows. Equals rows_loaded plus rows_rejected.
      - name: rows_loaded
        description: Rows that were accepted, whether or not they changed anything.
      - name: rows_rejected
        description: Rows that are in `rejected_rows`.
      - name: rows_duplicate
        description: Of the rejected rows, those that repeat another row exactly.
      - name: values_ignored
        description: Values that are in `ignored_values`.
      - name: settled_formats
        description: The date orders and decimal marks that the extract's files have shown so far.
      - name: run_id
        description: The run that read it.
      - name: imported_from
        description: For an import from a database by date range, its first date. Empty when it had no lower limit.
      - name: watermark
        description: For such an import, the first date that it may not have read whole.

  - name: rejected_rows
    description: One row per row of a file that was not loaded. Its record keeps its previous version.
    columns:
      - name: business_date
        description: The business date of the run that read the file.
      - name: source
        description: The source.
      - name: input_table
        description: The input table that the file feeds.
      - name: file
        description: The file's path from the landing folder.
      - name: line
        description: The line on which the row starts; for Parquet, its row number.
      - name: reason
        description: What is wrong. It quotes no value.

  - name: ignored_values
    description: One row per bad optional value. Its row was loaded without it.
    columns:
      - name: business_date
        description: The business date of the run that read the file.
      - name: source
        description: The source.
      - name: input_table
        description: The input table that the file feeds.
      - name: file
        description: The file's path from the landing folder.
      - name: line
        description: The line on which the row starts; for Parquet, its row number.
      - name: column_name
        description: The input table's column.
      - name: reason
        description: What is wrong. It quotes no value.

  - name: file_amounts
    description: One row per loaded file of transactions and currency.
    columns:
      - name: business_date
        description: The business date of the run that read the file.
      - name: source
        description: The source.
      - name: input_table
        description: The input table that the file feeds.
      - name: file
        description: The file's path from the landing folder.
      - name: currency
        description: The currency; empty for the rows that give none.
      - name: rows
        description: The number of loaded rows in this currency.
      - name: amount
        description: The sum of their amounts, as read from the file.

  - name: source_freshness
    description: One row per extract that is expected or has a greatest age.
    columns:
      - name: source
        description: The source.
      - name: extract
        description: Its row of source_files.csv.
      - name: input_table
        description: The input table that the file feeds.
      - name: newest_date
        description: The date of the newest folder that it was loaded from.
      - name: age_days
        description: Days from then to the business date.
      - name: max_age_days
        description: The greatest age that its seed row allows.
      - name: status
        description: '`fresh`, `stale`, `missing`, or `not sent` when it is not expected.'
