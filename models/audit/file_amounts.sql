-- One row per loaded file of transactions and currency.
-- depends_on: {{ ref('landed') }}
select * from landing.file_amounts
