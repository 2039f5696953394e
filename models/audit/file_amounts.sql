-- One row per loaded file of transactions and currency.
-- depends_on: {{ ref('landed') }}
-- Rows that name no currency may be in several, so they have no total.
select * replace (if(currency is null, null, amount) as amount) from landing.file_amounts
