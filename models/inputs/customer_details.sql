-- One row per further name, address, phone, email or identifier of a customer.
select * from {{ received('customer_details') }}
