-- One row per alert, whether a rule of models/monitoring/ raised it in a run, on the stream or in both.
-- The materialization applies the rules: see python/fincrime_graph/detect/monitoring/run.py.
{{ config(materialized='alerts', tags=['matching']) }}
{% do depend_on_files('monitoring/') %}
-- depends_on: {{ ref('transactions') }}, {{ ref('streamed_alerts') }}, {{ ref('sources') }}
-- depends_on: {{ ref('account_holders') }}, {{ ref('entity_members') }}
select * from monitoring.raised_alerts
