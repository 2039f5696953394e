-- One row per event that a source sent, and per alert of a monitoring rule.
{{ config(tags=['matching'], meta={'scope': {'record_key': [
    'events.record_key', 'monitoring.raised_alerts.record_key'
]}}) }}
-- depends_on: {{ ref('alerts') }}

select
    * exclude (source_file, source_line),
    coalesce(event_type, event_id) as label
from {{ ref('events') }}
union all by name
select
    record_key,
    alert_id as event_id,
    ts,
    rule as event_type,
    account_key,
    account_id,
    'alert' as source,
    rule as label
from monitoring.raised_alerts
