-- One row per relationship between two customers.
{{ config(meta={'scope': {'source_key': ['relationships.customer_key']}}) }}

select
    'customer' as source_type,
    customer_key as source_key,
    'customer' as target_type,
    related_customer_key as target_key,
    concat(source, ':', relationship) as edge_key,
    relationship,
    ownership_percent
from {{ ref('relationships') }}
