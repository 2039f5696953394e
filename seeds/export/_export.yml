seeds:
  - name: pgx_settings
    description: The name, ids and date formats of the graph that `fcg export pgx` writes.
    config:
      meta: {key: [setting]}
    columns:
      - name: setting
        description: One that has no row keeps its shipped value.
        data_type: varchar
        config:
          meta: {required: true, values: [graph_name, vertex_id_type, local_date_format, timestamp_format]}
      - name: value
        description: "`long` or `string` for ids, and a pattern of Java's DateTimeFormatter for a format."
        data_type: varchar
        config: {meta: {required: true}}

  - name: pgx_properties
    description: Properties that PGX knows by another name or type than their column's.
    config:
      meta: {key: [label, property]}
    columns:
      - name: label
        description: A node or edge type, or `*` for each that has the property.
        data_type: varchar
        config: {meta: {required: true}}
      - name: property
        description: The column of that type's table.
        data_type: varchar
        config: {meta: {required: true}}
      - name: published_name
        description: Its name in PGX. Empty keeps the column's.
        data_type: varchar
      - name: published_type
        description: Its type in PGX. Empty follows the column's.
        data_type: varchar
        config: {meta: {values: [string, integer, long, float, double, boolean, local_date, timestamp]}}
