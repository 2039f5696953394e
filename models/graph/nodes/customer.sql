-- One row per customer, owner or director, with the further values that customer_details gives.
{{ config(meta={'scope': {'record_key': ['customers.record_key', 'customer_details.customer_key']}}) }}

with details as (
    select
        {%- for kind, plural in [
            ('name', 'names'), ('address', 'addresses'), ('phone', 'phones'),
            ('email', 'emails'), ('identifier', 'identifiers')
        ] %}
        list_sort(list(distinct value) filter (kind = '{{ kind }}')) as other_{{ plural }},
        {%- endfor %}
        customer_key as record_key
    from {{ ref('customer_details') }}
    group by customer_key
),

named as (
    select
        * exclude (source_file, source_line),
        coalesce(full_name, nullif(concat_ws(' ', given_name, family_name), '')) as name
    from {{ ref('customers') }}
)

select
    named.*,
    details.* exclude (record_key),
    coalesce(named.name, named.customer_id) as label
from named
left join details using (record_key)
