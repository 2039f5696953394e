-- Cash split into amounts that each stay within a threshold and together pass it, over all of an entity's accounts.
-- One row per entity and direction, for its largest window. An account without a holder stands for itself.
with cash as materialized (
    select
        record_key,
        ts,
        direction,
        amount,
        currency,
        if(direction = 'debit', source_key, target_key) as account_key,
        -- Shares of each currency's own threshold add up without exchange rates.
        amount / coalesce(most_amount, error('question_amounts.csv needs a most_amount for structuring.')) as part
    from ({{ transactions_for('structuring') }}) as counted
),

holders as (
    select distinct
        holdings.target_key as account_key,
        members.entity_id
    from {{ ref('has_account') }} as holdings
    inner join {{ ref('entity_members') }} as members on holdings.source_key = members.record_key
    where holdings.target_key in (select account_key from cash)
),

held as materialized (
    select
        cash.*,
        holders.entity_id,
        coalesce(holders.entity_id::varchar, cash.account_key) as party
    from cash
    left join holders using (account_key)
),

windows as (
    select
        party,
        direction,
        ts as opens,
        round(sum(part) over next_days, 9) as thresholds,
        count(*) over next_days as transactions,
        count(distinct account_key) over next_days as accounts
    from held
    window next_days as (
        partition by party, direction order by ts
        range between current row and {{ setting_days('structuring', 'window_days') }} following
    )
),

largest as (
    select
        party,
        direction,
        max(thresholds) as thresholds,
        arg_max(opens, (thresholds, opens)) as opens
    from windows
    where
        thresholds > 1
        and transactions >= {{ setting('structuring', 'least_transactions') }}
        and accounts >= {{ setting('structuring', 'least_accounts') }}
    group by party, direction
),

counted as (
    select
        held.*,
        largest.thresholds,
        sum(held.amount) over (partition by party, direction, held.currency) as in_currency
    from held
    inner join largest using (party, direction)
    where held.ts between largest.opens and largest.opens + {{ setting_days('structuring', 'window_days') }}
)

select
    entity_id,
    if(direction = 'credit', 'deposits', 'withdrawals') as kind,
    count(*) as transactions,
    {{ totals('in_currency', 'currency') }} as total,
    round(max(thresholds), 2) as times_threshold,
    min(ts) as first_at,
    max(ts) as last_at,
    list_sort(list_distinct(list(account_key))) as account_keys,
    list(record_key order by ts, record_key) as transaction_keys
from counted
group by party, entity_id, direction
order by times_threshold desc, entity_id asc, account_keys asc, kind asc
