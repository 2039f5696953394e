-- Addresses and phones that different entities share.
-- One row per address or phone, however many share it.
with contacts as materialized (
    select * from {{ ref('contacts') }}
),

incomplete as (
    select form from contacts
    where line_form is null
),

other_forms as (
    select
        unnest([line_form, town_form]) as form,
        contacts.form as full_form
    from contacts
    where line_form is not null
),

-- An address on one line, or without a postcode, joins the full one that it can be, if there is only one.
-- So does a phone whose area code is not known in full.
completed as (
    select
        form,
        min(full_form) as full_form
    from other_forms
    semi join incomplete using (form)
    group by form
    having min(full_form) = max(full_form)
),

held as materialized (
    select
        contacts.kind,
        coalesce(completed.full_form, contacts.form) as form,
        contacts.value,
        contacts.record_key,
        members.entity_id
    from contacts
    inner join {{ ref('entity_members') }} as members using (record_key)
    left join completed using (form)
),

shared as (
    select
        kind,
        form
    from held
    group by kind, form
    having min(entity_id) < max(entity_id)
)

select
    kind,
    min(value) as value,
    len(list_distinct(list(entity_id))) as entities,
    list_sort(list_distinct(list(entity_id))) as entity_ids,
    list_sort(list_distinct(list(record_key))) as record_keys
from held
semi join shared using (kind, form)
group by kind, form
having entities >= {{ setting('shared_contacts', 'least_entities') }}
order by entities desc, kind asc, record_keys asc
