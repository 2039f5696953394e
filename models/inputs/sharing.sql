-- One row per customer each time that another system shared their data with a recipient for a purpose.
select * from {{ received('sharing') }}
