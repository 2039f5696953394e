-- One row per event and the customer or account that it is about.
{{ config(tags=['matching'], meta={'scope': {'target_key': ['event.record_key']}}) }}

select
    'customer' as source_type,
    customer_key as source_key,
    'event' as target_type,
    record_key as target_key
from {{ ref('event') }}
where customer_key is not null
union all
select
    'account' as source_type,
    account_key as source_key,
    'event' as target_type,
    record_key as target_key
from {{ ref('event') }}
where account_key is not null
