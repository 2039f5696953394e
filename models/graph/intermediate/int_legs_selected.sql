-- One row per transaction leg whose edge this run builds, with the node on its other side.
{{ config(tags=['edges']) }}
-- depends_on: {{ ref('int_legs_nearby') }}

with in_window as not materialized (
    select
        * exclude (source_file, source_line),
        ts::date as booked_on
    from {{ ref('int_legs_nearby' if follows_on() else 'transactions') }}
    where ts >= {{ window_start('transaction') }}
),

touched_legs as (
    select in_window.*
    from in_window
    semi join {{ ref('int_transactions_touched') }} as touched
        on in_window.booked_on = touched.booked_on and abs(in_window.amount) = touched.amount
)

{{ with_counterparty_node('touched_legs' if follows_on() else 'in_window') }}
