-- Money that left a party and came back to it through others, in time order and in like amounts.
-- One row per ring of parties, with its largest trip. The setting `breadth` bounds the work for each payment.
{%- set breadth = setting('round_trips', 'breadth') ~ '::bigint' %}
{%- set window = setting_days('round_trips', 'window_days') %}
{%- set like_amount %}
    (
        coalesce(earlier.arrived_currency <> later.currency, false)
        or later.amount between earlier.arrived * {{ setting('round_trips', 'least_ratio') }}
        and earlier.arrived * {{ setting('round_trips', 'most_ratio') }}
    )
{%- endset %}
{%- set next_numbers = 'range(first_paid, least(first_paid + ' ~ breadth ~ ', last_paid + 1))' %}

with recursive payments as materialized (
    select * from {{ ref('int_payments_numbered') }}
),

-- In one timeline of what a party takes and pays, its next payments are a range of numbers, so a hub's are never
-- paired all with all. An asof join says this more briefly, but DuckDB may plan it as a nested loop.
timelines as (
    select payee as party, ts, payment, arrived, arrived_currency from payments
    union all by name
    select payer as party, ts, payment as paid from payments
),

tried as materialized (
    select payment, ts, arrived, arrived_currency, unnest({{ next_numbers }}) as next_payment
    from (
        select *, min(paid) over from_now as first_paid, max(paid) over from_now as last_paid from timelines
        window from_now as (partition by party order by ts desc)
    ) as placed
    where payment is not null
),

links as materialized (
    select earlier.payment, earlier.next_payment, later.payee, later.ts, later.arrived, later.arrived_currency
    from tried as earlier
    inner join payments as later on earlier.next_payment = later.payment
    where later.ts <= earlier.ts + {{ window }} and {{ like_amount }}
),

trails (trail, parties, ts, deadline, arrived, arrived_currency) as (
    select [payment], [payer, payee], ts, ts + {{ window }}, arrived, arrived_currency from payments
    union all
    select
        list_append(trails.trail, links.next_payment) as longer,
        list_append(trails.parties, links.payee),
        links.ts, trails.deadline, links.arrived, links.arrived_currency
    from trails
    inner join links on trails.trail[-1] = links.payment
    where
        len(trails.trail) + 2 <= {{ setting('round_trips', 'most_payments') }}
        and links.ts <= trails.deadline
        and not list_contains(trails.parties, links.payee)
    qualify row_number() over (partition by trails.trail[1] order by links.ts, longer) <= {{ breadth }}
),

-- The way home is looked up between the two parties alone, so it is found however much else the last one pays.
ways_home as (
    select *, parties[-1] as payer, parties[1] as payee from trails
    semi join payments on parties[-1] = payments.payer and parties[1] = payments.payee
    where len(trail) + 1 >= {{ setting('round_trips', 'least_payments') }}
    union all by name
    select payer, payee, ts, in_pair as paid from payments
),

closings as materialized (
    select trail, parties, deadline, arrived, arrived_currency, unnest({{ next_numbers }}) as in_pair
    from (
        select *, min(paid) over from_now as first_paid, max(paid) over from_now as last_paid from ways_home
        window from_now as (partition by payer, payee order by ts desc)
    ) as placed
    where trail is not null
),

trips as (
    select list_append(earlier.trail, later.payment) as trip
    from closings as earlier
    inner join payments as later on earlier.in_pair = later.in_pair
    where later.ts <= earlier.deadline and {{ like_amount }}
    qualify row_number() over (
        partition by list_sort(earlier.parties)
        order by later.amount desc, later.ts asc, later.record_key asc, trip asc
    ) = 1
),

steps as (
    select trip, unnest(trip) as payment, generate_subscripts(trip, 1) as step from trips
)

select
    arg_min(source_key, step) as origin_key,
    count(*) as payments,
    arg_min(concat_ws(' ', amount::decimal(38, 2), currency), step) as sent,
    arg_max(concat_ws(' ', arrived::decimal(38, 2), arrived_currency), step) as returned,
    min(ts) as first_at,
    max(ts) as last_at,
    list(source_key order by step) as payer_keys,
    list(target_key order by step) as payee_keys,
    list(record_key order by step) as transaction_keys
from steps
inner join payments using (payment)
group by trip
order by count(*) desc, last_at desc, transaction_keys asc
