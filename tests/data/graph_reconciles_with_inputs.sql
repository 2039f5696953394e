-- One row per date, input table and currency whose counts or money did not reach the graph.
select * from {{ ref('reconciliation') }}
where input_rows <> graph_rows or input_amount is distinct from graph_amount
