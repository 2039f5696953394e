# DuckDB is only the engine. What a run keeps is under FCG_WAREHOUSE, where the plugin puts it.
fincrime_graph:
  target: local
  outputs:
    local:
      type: duckdb
      path: ":memory:"
      threads: 1
      plugins:
        - module: fincrime_graph.dbt_plugin
