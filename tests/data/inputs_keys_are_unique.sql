-- One row per key of an input table that is empty or repeated, with a line on which to find it.
{% set keys = {
    'customers': 'record_key',
    'customer_details': 'customer_key, kind, value, label',
    'accounts': 'record_key',
    'account_holders': 'account_key, customer_key, role',
    'relationships': 'customer_key, related_customer_key, relationship',
    'transactions': 'record_key, account_key',
    'institutions': 'record_key',
    'events': 'record_key',
    'cases': 'record_key',
    'consents': 'customer_key, purpose, ts',
    'documents': 'record_key, document_id',
    'sharing': 'customer_key, recipient, ts, purpose, data',
    'external_entities': 'record_key',
    'external_addresses': 'record_key',
    'external_relationships': 'relationship_key',
    'list_entries': 'record_key',
    'list_details': 'entry_key, detail_id',
} %}

{% for input_table, key in keys.items() %}
select
    '{{ input_table }}' as input_table,
    min(source_file) as file,
    arg_min(source_line, source_file) as line
from {{ ref(input_table) }}
group by source, {{ key }}
having count(*) > 1 or {{ key.split(',')[0] }} is null
{{ 'union all' if not loop.last }}
{% endfor %}
