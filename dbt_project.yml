name: fincrime_graph
version: "0.2.0"
profile: fincrime_graph
require-dbt-version: [">=1.11.0", "<1.12.0"]

test-paths: [tests/data]
clean-targets: [target, logs]

flags:
  send_anonymous_usage_stats: false
  skip_nodes_if_on_run_start_fails: true
  # No materialization asks dbt which tables exist.
  populate_cache: false
  log_level_file: info

on-run-start: "{{ begin_run() }}"
on-run-end: "{{ publish_run(results) }}"

seeds:
  fincrime_graph:
    +schema: config

models:
  fincrime_graph:
    +materialized: stored_view
    access:
      +schema: access
      +tags: [load, nodes]
    staging:
      +schema: staging
      +tags: load
    inputs:
      +schema: inputs
      +tags: [load, nodes]
    graph:
      +schema: graph
      intermediate:
        +schema: intermediate
      nodes:
        +materialized: node
        +tags: nodes
        # A hook's refs become dependencies. These are read by the materialization, not by the query.
        +pre-hook: "{% do ref('graph_types') %}"
      edges:
        +materialized: edge
        +tags: edges
        +pre-hook: >-
          {% do ref('graph_types') %}{% do ref('int_nodes_loaded') %}
          {% do ref('event') if "'event'" in model.raw_code %}
    matching:
      +schema: matching
      +tags: matching
    review:
      +schema: review
      +tags: matching
    resolution:
      +schema: resolution
      +tags: matching
    questions:
      +schema: questions
      +tags: matching
    monitoring:
      # The model `alerts` applies them.
      +materialized: ephemeral
      +tags: matching
    alerts:
      +schema: monitoring
      +tags: matching
    audit:
      +schema: audit
      +tags: [edges, matching]
    privacy:
      +schema: privacy
      +tags: matching
