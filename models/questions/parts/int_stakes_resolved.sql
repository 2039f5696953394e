-- One row per entity and another that it owns a part of, with the least and the most that the records can mean.
{{ config(materialized='ephemeral') }}

with words as (
    select
        {{ letters('relationship') }} as word,
        min(owner) as owner
    from {{ ref('ownership_words') }}
    group by word
),

-- An owner who is also named as a director, or by two sources, has one holding.
holdings as (
    select
        if(words.owner = 'related_customer', related.target_key, related.source_key) as owner_key,
        if(words.owner = 'related_customer', related.source_key, related.target_key) as company_key,
        max(related.ownership_percent::decimal(12, 6)) as percent
    from {{ ref('related_to') }} as related
    left join words on {{ letters('related.relationship') }} = words.word
    where coalesce(words.owner <> 'neither', related.ownership_percent is not null)
    group by all
),

registers as (
    select
        holdings.*,
        owners.entity_id as owner_id,
        companies.entity_id as company_id,
        coalesce(sum(holdings.percent) over (partition by holdings.company_key), 0) as registered
    from holdings
    inner join {{ ref('entity_members') }} as owners on holdings.owner_key = owners.record_key
    inner join {{ ref('entity_members') }} as companies on holdings.company_key = companies.record_key
),

-- Two records of one owner may be two holdings, or one holding written twice. Holdings that come to 100 are all
-- real. Otherwise equal ones are one, and unequal ones leave it open. One without a percent may be all the rest.
by_company_record as (
    select
        owner_id,
        company_id,
        company_key,
        min(owner_key) as owner_key,
        abs(max(registered) - 100) <= 0.1 as is_complete,
        if(is_complete, sum(percent), max(percent)) as least_percent,
        coalesce(if(is_complete, sum(percent), sum(distinct percent)), 100 - max(registered)) as most_percent
    from registers
    where owner_id <> company_id
    group by owner_id, company_id, company_key
)

-- Each record of a company describes the same shares.
select
    owner_id,
    company_id,
    min(owner_key) as owner_key,
    min(company_key) as company_key,
    coalesce(max(least_percent), 0) as least_percent,
    least(coalesce(max(most_percent) filter (least_percent is not null), max(most_percent)), 100) as most_percent
from by_company_record
group by owner_id, company_id
