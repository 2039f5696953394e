-- One alert when an account's payments out within the window reach the limit, and none for the rest of that burst.
{% set window = rule_setting('window_minutes') ~ ' minutes' %}
{{ config(meta={'look_back': window, 'severity': 'medium'}) }}

select
    account_id,
    transaction_id,
    ts,
    count(*) over recent as payments
from {{ ref('transactions') }}
where amount < 0
window
    own as (partition by account_key order by ts),
    recent as (own range between interval '{{ window }}' preceding and current row),
    at_once as (own range between current row and current row)
qualify
    payments >= {{ rule_setting('least_payments') }}
    and payments - count(*) over at_once < {{ rule_setting('least_payments') }}
    and transaction_id = max(transaction_id) over at_once
