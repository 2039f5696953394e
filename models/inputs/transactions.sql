-- One row per transaction and account; the two legs of a transfer may share an id.
select * from {{ received('transactions') }}
