-- One row per party of each XML or JSON document that was ever received, as it came.
select * from {{ received('documents') }}
