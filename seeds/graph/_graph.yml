seeds:
  - name: graph_types
    description: How a node or edge type is loaded. A type with no row here takes the defaults.
    config:
      meta: {key: [name]}
    columns:
      - name: name
        description: The type, named as its SQL file is.
        data_type: varchar
        config: {meta: {required: true}}
      - name: load_type
        description: "`delta` keeps every row that the query selects. `windowed` keeps the recent ones."
        data_type: varchar
        config: {meta: {values: [delta, windowed], default: delta}}
      - name: date_column
        description: The column that a windowed type is partitioned by.
        data_type: varchar
      - name: window_days
        description: The window's length, the business date included.
        data_type: integer
      - name: missing_nodes
        description: What `dbt test` makes of edges of this type that lack a node.
        data_type: varchar
        config: {meta: {values: [error, warn], default: error}}

  - name: providers
    description: Empty node and edge types, for graph servers that add elements of their own.
    config:
      meta: {key: [name]}
    columns:
      - name: element
        description: Whether it holds nodes or edges.
        data_type: varchar
        config: {meta: {required: true, values: [node, edge]}}
      - name: name
        description: The type's name. With `*` at an end, the middle word of `<source>_<name>_<target>`.
        data_type: varchar
        config: {meta: {required: true}}
      - name: source_type
        description: The node type at which an edge starts, or `*` for each.
        data_type: varchar
      - name: target_type
        description: The node type at which an edge ends, or `*` for each.
        data_type: varchar
      - name: properties
        description: Such as `name:string,phone_number:integer`.
        data_type: varchar

  - name: metrics
    description: When `graph.node_metrics` is computed. One row.
    config:
      meta:
        replaced_by: []
    columns:
      - name: every_run_up_to_edges
        description: A graph with no more edges than this has current metrics after every run.
        data_type: bigint
        config: {meta: {required: true}}
      - name: refresh_days
        description: A larger graph's are computed again when they are this old. Empty leaves it to `refresh_metrics`.
        data_type: integer
