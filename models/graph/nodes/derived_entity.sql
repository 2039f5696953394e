-- One row per counterparty that is known only from the window's transactions.
-- Its name and address are those most used; other spellings are kept beside them.
with spellings as (
    select * from {{ ref('int_legs_counted') }}
    where account_key is null
),

resolved as (
    {{ with_counterparty_node('spellings') }}
),

counterparties as (
    select
        counterparty_key as record_key,
        min(counterparty_account_id) as counterparty_account_id,
        min(counterparty_institution_id) as counterparty_institution_id,
        arg_max(counterparty_name, (uses, counterparty_name)) as name,
        arg_max(counterparty_address, (uses, counterparty_address)) as address,
        arg_max(counterparty_country, (uses, counterparty_country)) as country,
        list_sort(list_distinct(list(counterparty_name))) as names,
        list_sort(list_distinct(list(counterparty_address))) as addresses
    from resolved
    where counterparty_type = 'derived_entity'
    group by counterparty_key
)

select
    * exclude (names, addresses),
    coalesce(name, counterparty_account_id, address) as label,
    list_filter(names, lambda other: other <> name) as other_names,
    list_filter(addresses, lambda other: other <> address) as other_addresses
from counterparties
