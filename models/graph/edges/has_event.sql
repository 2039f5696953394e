-- One row per event and the customer or account that it is about.
{{ config(meta={'scope': {'target_key': ['events.record_key']}}) }}

select
    'customer' as source_type,
    customer_key as source_key,
    'event' as target_type,
    record_key as target_key
from {{ ref('events') }}
where customer_key is not null
union all
select
    'account' as source_type,
    account_key as source_key,
    'event' as target_type,
    record_key as target_key
from {{ ref('events') }}
where account_key is not null
