-- One row per counterparty that is known only from the window's transactions.
-- Its name and address are those most used; other spellings are kept beside them.
with spellings as (
    select
        counterparty_key as record_key,
        counterparty_account_id,
        counterparty_institution_id,
        counterparty_name as name,
        counterparty_address as address,
        counterparty_country as country,
        count(*) as uses
    from {{ ref('int_counterparties_resolved') }}
    where counterparty_type = 'derived_entity'
    group by all
),

counterparties as (
    select
        record_key,
        min(counterparty_account_id) as counterparty_account_id,
        min(counterparty_institution_id) as counterparty_institution_id,
        arg_max(name, (uses, name)) as name,
        arg_max(address, (uses, address)) as address,
        arg_max(country, (uses, country)) as country,
        list_sort(list_distinct(list(name))) as names,
        list_sort(list_distinct(list(address))) as addresses
    from spellings
    group by record_key
)

select
    * exclude (names, addresses),
    coalesce(name, counterparty_account_id, address) as label,
    list_filter(names, other -> other <> name) as other_names,
    list_filter(addresses, other -> other <> address) as other_addresses
from counterparties
