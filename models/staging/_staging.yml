version: 2

models:
  - name: sources_checked
    description: Stops the run when the seeds of seeds/sources contradict each other.
    columns:
      - name: message
        description: The seed, its line and what to change.

  - name: landed
    description: >
      Loads new files into `received.<source>__<table>`, after the gates. One row per source and input table
      that has received files.
    columns:
      - name: source
        description: The source.
      - name: input_table
        description: The input table.
      - name: newest_date
        description: The date of the newest folder that a file came from.
