{# A number from question_settings.csv. A missing one is an error, since an empty answer would look like a clean one. #}
{% macro setting(question, name) -%}
    (
        select coalesce(max(value), error('question_settings.csv had no {{ name }} for {{ question }} on this date.'))
        from {{ ref('question_settings') }} where question = '{{ question }}' and setting = '{{ name }}'
    )
{%- endmacro %}


{% macro setting_days(question, name) -%}
    to_seconds({{ setting(question, name) }} * 86400)
{%- endmacro %}


{% macro lookback_start(question) -%}
    business_date() + 1 - {{ setting_days(question, 'lookback_days') }}
{%- endmacro %}


{#
    The transactions that count for a question, by its lookback_days and question_amounts.csv, with that seed's
    most_amount. One with neither a channel nor a counterparty may be cash, so it passes any list of channels.
#}
{% macro transactions_for(question) -%}
    with limits as not materialized (
        select
            upper(currency) as currency, least_amount, most_amount,
            string_split_regex(lower(channels), '\s*\|\s*') as channels
        from {{ ref('question_amounts') }} where question = '{{ question }}'
    )
    select edges.*, limits.most_amount
    from {{ ref('transaction') }} as edges
    inner join limits on limits.currency = if(edges.currency in (select currency from limits), edges.currency, '*')
    where edges.ts >= {{ lookback_start(question) }}
        and edges.amount > 0
        and edges.amount >= limits.least_amount and edges.amount <= coalesce(limits.most_amount, edges.amount)
        and (
            limits.channels is null
            or coalesce(list_contains(limits.channels, lower(edges.channel)), source_node_id = target_node_id)
        )
        and (select if(count(*) > 0, true, error('question_amounts.csv had no row for {{ question }} on this date.')) from limits)
{%- endmacro %}


{# Fan-in and fan-out: `own` is the account's end of a transaction, and `other` the counterparty's. #}
{% macro fan(question, own, other) -%}
    -- Few accounts have enough counterparties at all, and only their payments are worth reading whole.
    with pairs as (
        select distinct {{ own }}_node_id as account, {{ other }}_node_id from {{ ref('transaction') }}
        where source_node_id <> target_node_id and ts >= {{ lookback_start(question) }}
    ),

    busy as (
        select account from pairs group by account having count(*) >= {{ setting(question, 'least_counterparties') }}
    ),

    candidates as materialized (
        select
            {{ own }}_node_id as account, {{ own }}_key as account_key,
            {{ other }}_node_id as counterparty, {{ other }}_key as counterparty_key,
            record_key, ts, amount, currency
        from ({{ transactions_for(question) }})
        where {{ own }}_type = 'account' and source_node_id <> target_node_id and {{ own }}_node_id in (from busy)
    ),

    windows as (
        select
            account,
            ts as opens,
            count(distinct counterparty) over (
                partition by account order by ts
                range between current row and {{ setting_days(question, 'window_days') }} following
            ) as counterparties
        from candidates
    ),

    busiest as (
        select account, max((counterparties, opens))[2] as opens from windows
        where counterparties >= {{ setting(question, 'least_counterparties') }}
        group by account
    ),

    counted as (
        select candidates.*, sum(amount) over (partition by account, currency) as in_currency
        from candidates inner join busiest using (account)
        where ts between opens and opens + {{ setting_days(question, 'window_days') }}
    )

    select
        account_key,
        count(distinct counterparty) as counterparties,
        count(*) as payments,
        {{ totals('in_currency', 'currency') }} as total,
        min(ts) as first_at,
        max(ts) as last_at,
        list_sort(list_distinct(list(counterparty_key))) as counterparty_keys,
        list(record_key order by ts, record_key) as transaction_keys
    from counted
    group by account_key
    order by counterparties desc, account_key
{%- endmacro %}


{# An aggregate such as `90.00 EUR, 120.00 GBP`, of rows that each hold their currency's sum. #}
{% macro totals(amount, currency) -%}
    array_to_string(list_sort(list_distinct(list(concat_ws(' ', {{ amount }}::decimal(38, 2), {{ currency }})))), ', ')
{%- endmacro %}


{# Lower case without accents. strip_accents leaves the letters that are named here as they are. #}
{% macro folded(text) -%}
    if(
        strlen({{ text }}) = length({{ text }}),
        lower({{ text }}),
        replace(replace(replace(replace(
            translate(strip_accents(lower({{ text }})), 'łøđðı’', 'loddi'''), 'ß', 'ss'), 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th'
        )
    )
{%- endmacro %}


{% macro letters(text) -%}
    regexp_replace({{ folded(text) }}, '[^\pL\pN]+', '', 'g')
{%- endmacro %}
