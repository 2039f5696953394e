-- Companies that sanctioned parties own 50% or more of, alone or together, directly or through such companies.
-- One row per entity. As in OFAC's 50 Percent Rule, nothing is multiplied: a company that reaches the share counts
-- in full as an owner, and one that does not counts for nothing.
with recursive readings (doubt, status) as (
    values (1, 'confirmed'), (2, 'pending'), (3, 'possible')
),

-- The rule is worked out three times: from accepted hits, from pending ones too, and with each stake at its most.
stakes as materialized (
    select
        readings.doubt,
        stakes.* exclude (least_percent, most_percent),
        if(readings.status = 'possible', stakes.most_percent, stakes.least_percent) as percent,
        stakes.least_percent < percent as is_open
    from {{ ref('int_stakes_resolved') }} as stakes
    cross join readings
    where percent > 0
),

listed as (
    select
        readings.doubt,
        members.entity_id,
        list_sort(list_distinct(list(hits.list_key))) as list_keys
    from {{ ref('screening_hits') }} as hits
    inner join {{ ref('entity_members') }} as members using (record_key)
    inner join readings on hits.status = 'accepted' or (hits.status = 'pending' and readings.status <> 'confirmed')
    where hits.category = 'sanctions' and hits.record_type = 'customer'
    group by readings.doubt, members.entity_id
),

-- Each round adds the companies that all those before it own enough of. None is added twice, so a cycle ends.
blocked (doubt, entity_id, depth, list_keys, chain) as (
    select
        doubt,
        entity_id,
        0,
        list_keys,
        []::struct(depth integer, owner_key varchar, company_key varchar, percent double, is_open boolean)[]
    from listed
    union
    select
        stakes.doubt,
        stakes.company_id,
        max(owners.depth) + 1,
        list_sort(list_distinct(flatten(list(owners.list_keys)))),
        list_sort(list_distinct(flatten(list(
            list_append(owners.chain, (owners.depth, owner_key, company_key, percent::double, is_open))
        ))))
    from recurring.blocked as owners
    inner join stakes on owners.doubt = stakes.doubt and owners.entity_id = stakes.owner_id
    anti join recurring.blocked as known on stakes.doubt = known.doubt and stakes.company_id = known.entity_id
    group by stakes.doubt, stakes.company_id
    having sum(stakes.percent) >= {{ setting('sanctioned_ownership', 'least_percent') }}
),

owned as (
    select
        stakes.doubt,
        stakes.company_id as entity_id,
        min(stakes.company_key) as company_key,
        least(sum(stakes.percent), 100)::double as percent,
        list_sort(list(stakes.owner_key)) as owner_keys,
        list_sort(list_distinct(flatten(list(owners.list_keys)))) as list_keys,
        list_sort(list_distinct(flatten(list(
            list_append(owners.chain, (owners.depth, owner_key, company_key, percent::double, is_open))
        )))) as chain
    from blocked as owners
    inner join stakes on owners.doubt = stakes.doubt and owners.entity_id = stakes.owner_id
    group by stakes.doubt, stakes.company_id
    having sum(stakes.percent) >= {{ setting('sanctioned_ownership', 'least_percent') }}
    qualify stakes.doubt = min(stakes.doubt) over (partition by stakes.company_id)
)

select
    owned.entity_id,
    owned.company_key,
    companies.label as company,
    readings.status,
    owned.percent,
    owned.owner_keys,
    list_sort(list_distinct(list_transform(owned.chain, lambda stake: stake['owner_key']))) as chain_keys,
    owned.list_keys,
    list_transform(owned.chain, lambda stake: format(
        '{} owns {}{:g}% of {}',
        stake['owner_key'], if(stake['is_open'], 'up to ', ''), stake['percent'], stake['company_key']
    )) as chain
from owned
inner join readings using (doubt)
left join {{ ref('customer') }} as companies on owned.company_key = companies.record_key
order by doubt asc, owned.percent desc, owned.company_key asc
