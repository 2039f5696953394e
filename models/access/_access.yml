version: 2

models:
  - name: access_checked
    description: Stops the run when the seeds of seeds/access contradict each other.
    columns:
      - name: message
        description: The seed, its line and what to change.
