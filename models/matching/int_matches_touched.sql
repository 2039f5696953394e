-- One row per left key whose matches may differ from those of the date before.
{{ config(materialized='stored') }}
-- depends_on: {{ ref('int_records_grouped') }}

with decided as (
    select unnest([left_key, right_key]) as record_key from {{ versions(ref('verdicts')) }}
    where right_type <> 'list_entry'
),

-- A rejection holds between two whole groups, as they are or were.
decided_groups as (
    select group_key from {{ versions('resolution.groups') }}
    semi join decided using (record_key)
),

touched as (
    select record_key as left_key from decided
    union all
    select record_key from {{ versions('resolution.groups') }}
    semi join decided_groups using (group_key)
    {%- for pairs in [ref('int_pairs_scored'), 'matching.learned_pairs', 'matching.held_pairs'] %}
    union all
    select left_key from {{ versions(pairs) }}
    where _date = business_date()
    {%- endfor %}
)

select distinct left_key from touched
where {{ follows_on() }}
