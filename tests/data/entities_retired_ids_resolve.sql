-- One row per retired id that is in use again, or that resolves to an id which is not.
select retired.retired_id
from {{ source('entities', 'retired_ids') }} as retired
semi join {{ ref('entity_members') }} as members on retired.retired_id = members.entity_id
union
select retired.retired_id
from {{ source('entities', 'retired_ids') }} as retired
anti join {{ ref('entity_members') }} as members on retired.entity_id = members.entity_id
where retired.entity_id is not null
