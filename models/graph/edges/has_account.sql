-- One row per holder, account, role and source.
{{ config(meta={'scope': {'source_key': ['account_holders.customer_key']}}) }}

select
    'customer' as source_type,
    customer_key as source_key,
    'account' as target_type,
    account_key as target_key,
    concat(source, ':', role) as edge_key,
    role
from {{ ref('account_holders') }}
