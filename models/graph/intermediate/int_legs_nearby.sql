-- One row per leg of a touched date and amount, or with the id of such a leg: all that a later date needs to pair.
-- Stored, so that the window's transactions are read once. Empty when everything is built.
{{ config(materialized='stored', tags=['edges']) }}

with in_window as not materialized (
    select * from {{ ref('transactions') }}
    where ts >= {{ window_start('transaction') }}
),

-- A join, since DuckDB plans `exists` on these expressions as a cross product.
touched_legs as (
    select in_window.transaction_id
    from in_window
    semi join {{ ref('int_transactions_touched') }} as touched
        on in_window.ts::date = touched.booked_on and abs(in_window.amount) = touched.amount
)

select in_window.*
from in_window
semi join touched_legs using (transaction_id)
