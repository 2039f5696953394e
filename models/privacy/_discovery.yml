version: 2

models:
  - name: findings
    description: One row per value of personal data in a document, at each place where it stands.
    columns:
      - {name: file, description: "The path from the landing folder, or the path that another scanner's log gives."}
      - &file_type
        name: file_type
        description: "`text`, `email`, `html`, `pdf`, `word`, `excel`, `csv`, `json`, `zip` and so on."
      - &bytes {name: bytes, description: The file's size.}
      - &owner {name: owner, description: The file's owner in the file system.}
      - &modified_at {name: modified_at, description: "When its content last changed, in UTC."}
      - &data_class {name: data_class, description: "A class of data_classes.csv, or one that a log names."}
      - &value {name: value, description: The value as the file has it.}
      - {name: position, description: "Where it stands, such as `part 2, sheet 1, line 7, cell 3`."}
      - {name: line, description: "Its line in the page, sheet or other part of the file."}
      - {name: block, description: A number that the findings of one paragraph or row share. 0 if unknown.}
      - {name: is_row, description: Whether it stands in a row of a table or list.}
      - {name: landed_file, description: "The file that was read: `file` itself, or the log."}
      - {name: finding, description: "Its number in the landed file, or its line in the log."}
      - {name: normalised, description: The form in which it is compared with customers' values.}

# The tables below are written with findings.
sources:
  - name: discovery
    database: memory
    schema: privacy
    tables:
      - name: scanned_files
        description: One row per landed document or log, read or not.
        columns:
          - {name: file, description: The path from the landing folder.}
          - *file_type
          - *bytes
          - *owner
          - *modified_at
          - {name: changed_at, description: "When its content, owner or permissions last changed, in UTC."}
          - {name: landed_on, description: The date of its folder.}
          - {name: scanned_on, description: The business date that last read it.}
          - {name: status, description: "`scanned`, `partial` or `unreadable`."}
          - {name: reason, description: "What was not read, and why."}
          - {name: stamp, description: "A digest of its size and times and of the seeds, to tell when to read it again."}

      - name: subject_findings
        description: One row per party record, file and value in that file that is the person's.
        columns:
          - {name: record_key, description: The record that holds a value which links the file to it.}
          - {name: file, description: As in findings.}
          - *data_class
          - *value
          - name: basis
            description: >
              `known` if the bank holds the value for this person. Otherwise the `row`, `line`, `paragraph` or
              `file` that holds it and shows nobody else.
          - *file_type
          - *bytes
          - *owner
          - *modified_at
