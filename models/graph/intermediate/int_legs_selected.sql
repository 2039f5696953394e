-- One row per transaction leg whose edge this run builds, with the node on its other side.
{{ config(tags=['edges']) }}

with in_window as not materialized (
    select
        * exclude (source_file, source_line),
        ts::date as booked_on
    from {{ ref('transactions') }}
    where ts >= {{ window_start('transaction') }}
),

-- A join, since DuckDB plans `exists` on these expressions as a cross product.
touched_legs as (
    select in_window.*
    from in_window
    semi join {{ ref('int_transactions_touched') }} as touched
        on in_window.booked_on = touched.booked_on and abs(in_window.amount) = touched.amount
)

{{ with_counterparty_node('touched_legs' if follows_on() else 'in_window') }}
