-- One row per node that an investigator would see without a name.
select node_type, record_key from {{ ref('nodes') }}
where label is null
