-- One row per reference to a record that no source has sent. A warning: extracts seldom arrive in step.
{{ config(severity='warn') }}

{% set references = [
    ('customer_details', 'customer_key', 'customers'),
    ('accounts', 'institution_key', 'institutions'),
    ('account_holders', 'account_key', 'accounts'),
    ('account_holders', 'customer_key', 'customers'),
    ('relationships', 'customer_key', 'customers'),
    ('relationships', 'related_customer_key', 'customers'),
    ('transactions', 'account_key', 'accounts'),
    ('events', 'customer_key', 'customers'),
    ('events', 'account_key', 'accounts'),
    ('events', 'case_key', 'cases'),
    ('consents', 'customer_key', 'customers'),
] %}

{% for input_table, key, referred in references %}
select referring.source_file as file, referring.source_line as line, '{{ key }}' as reference
from {{ ref(input_table) }} as referring
anti join {{ ref(referred) }} as referred on referring.{{ key }} = referred.record_key
where referring.{{ key }} is not null
{{ 'union all' if not loop.last }}
{% endfor %}
