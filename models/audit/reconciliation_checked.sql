-- One row per count or sum that the graph does not share with its inputs. Any row stops the run.
{{ config(materialized='gate') }}

select
    concat(
        input_table, ' in ' || currency, ': the inputs hold ', input_rows, ' rows', ' worth ' || input_amount,
        ', the graph ', graph_rows, ' worth ' || graph_amount,
        '. If a node or edge query is meant to leave rows out, tell models/audit/reconciliation.sql.'
    ) as message
from {{ ref('reconciliation') }}
where
    business_date = business_date()
    and (input_rows <> graph_rows or input_amount is distinct from graph_amount)
