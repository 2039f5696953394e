-- One row per grant or withdrawal of a customer's consent to a purpose.
select * from {{ received('consents') }}
