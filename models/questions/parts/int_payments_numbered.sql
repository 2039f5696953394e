-- One row per payment between two parties that both pay and are paid, with its place in time among the payer's.
-- A party is the entity of an account's primary holder, or else the account or counterparty itself.
{{ config(materialized='ephemeral') }}

with payments as materialized (
    select
        source_node_id,
        target_node_id,
        source_key,
        target_key,
        record_key,
        ts,
        amount,
        currency,
        coalesce(paired_amount, amount) as arrived,
        coalesce(paired_currency, currency) as arrived_currency
    from ({{ transactions_for('round_trips') }}) as counted
    where source_node_id <> target_node_id
),

holders as (
    select
        holdings.target_node_id as node_id,
        -- Node ids are never negative.
        -1 - arg_min(members.entity_id, (lower(holdings.role) is distinct from 'primary', members.record_key)) as party
    from {{ ref('has_account') }} as holdings
    inner join {{ ref('entity_members') }} as members on holdings.source_key = members.record_key
    where holdings.target_node_id in (select unnest([source_node_id, target_node_id]) from payments)
    group by holdings.target_node_id
),

between_parties as materialized (
    select
        payments.* exclude (source_node_id, target_node_id),
        coalesce(payers.party, payments.source_node_id) as payer,
        coalesce(payees.party, payments.target_node_id) as payee
    from payments
    left join holders as payers on payments.source_node_id = payers.node_id
    left join holders as payees on payments.target_node_id = payees.node_id
    where payer <> payee
)

select
    *,
    -- One party's payments have consecutive numbers, and so have those from one party to another.
    row_number() over (order by payer, ts, record_key, source_key, target_key) as payment,
    row_number() over (order by payer, payee, ts, record_key, source_key, target_key) as in_pair
from between_parties
where
    payer in (select paid.payee from between_parties as paid)
    and payee in (select paying.payer from between_parties as paying)
