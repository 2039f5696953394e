-- One alert per pair of an account's transactions that are far apart in space and close in time.
{% set window = rule_setting('window_minutes') ~ ' minutes' %}
{{ config(meta={'look_back': window, 'severity': 'high'}) }}

with pairs as (
    select
        later.account_id,
        later.transaction_id,
        later.ts,
        earlier.transaction_id as related_transaction_id,
        {{ distance_km('earlier', 'later') }} as km,
        epoch(later.ts - earlier.ts) as seconds_apart,
        -- Two places at one time have no speed, so they count as a second apart.
        km * 3600 / if(seconds_apart = 0, 1, seconds_apart) as kmh
    from {{ ref('transactions') }} as later
    inner join {{ ref('transactions') }} as earlier
        on
            later.account_key = earlier.account_key
            and earlier.ts between later.ts - interval '{{ window }}' and later.ts
            -- Follows from the next line, but spares DuckDB each transaction's distance from itself.
            and later.transaction_id <> earlier.transaction_id
            and (later.ts > earlier.ts or later.transaction_id > earlier.transaction_id)
    where
        later.lat is not null
        and earlier.lat is not null
        and not {{ is_online('earlier.channel', 'later.channel') }}
)

select
    account_id,
    transaction_id,
    ts,
    related_transaction_id,
    round(km, 3) as distance_km,
    round(kmh, 1) as speed_kmh,
    seconds_apart
from pairs
where km > {{ rule_setting('distance_km') }} and (kmh >= {{ rule_setting('min_speed_kmh') }} or seconds_apart = 0)
