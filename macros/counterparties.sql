{#
    Rows that have a transaction's counterparty columns, with the node that those name: counterparty_type and
    counterparty_key, which are null if they name none. A macro, so that callers can filter or group first.
#}
{% macro with_counterparty_node(rows) -%}
    select
        *,
        case
            when is_internal then 'account'
            when coalesce(counterparty_account_id, counterparty_name, counterparty_address) is not null
                then 'derived_entity'
        end as counterparty_type,
        case
            when is_internal then counterparty_account_key
            when counterparty_account_id is not null then concat(
                split_part(counterparty_account_key, ':', 1), ':',
                counterparty_institution_id, '/', upper(replace(counterparty_account_id, ' ', ''))
            )
            when counterparty_type is not null then source || ':' || md5(upper(
                concat(counterparty_name, chr(31), counterparty_address, chr(31), counterparty_country)
            ))[:20]
        end as counterparty_key
    from (
        select
            given.*,
            -- Another bank may use the same account number.
            accounts.record_key is not null and (
                given.counterparty_institution_id is null
                or given.counterparty_institution_id is not distinct from accounts.institution_id
            ) as is_internal
        from {{ rows }} as given
        left join {{ ref('account') }} as accounts on given.counterparty_account_key = accounts.record_key
    )
{%- endmacro %}
