-- Customers that are not in exactly one entity, and members that are no customer.
select record_key
from {{ ref('customer') }} as customers
full join {{ ref('entity_members') }} as members using (record_key)
group by record_key
having count(customers.node_id) != 1 or count(members.entity_id) != 1
