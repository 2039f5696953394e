-- One row per customer, or per owner or director who is no customer.
select * from {{ received('customers') }}
