-- One row per company, officer, intermediary or other party in a public data set.
select * from {{ received('external_entities') }}
