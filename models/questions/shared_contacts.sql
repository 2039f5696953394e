-- Addresses and phones that different entities share.
-- One row per address or phone, however many share it.
-- Asked about a party, it is shown only the records that equal forms link to that party's. Save a question that
-- needs others, such as one that forgives typos, under another name.
with contacts as materialized (
    select record_key, kind, value, form, line_form, town_form from {{ ref('contacts') }}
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

held as not materialized (
    select
        contacts.kind,
        coalesce(completed.full_form, contacts.form) as form,
        contacts.value,
        contacts.record_key
    from contacts
    left join completed using (form)
),

-- Most are one record's. Numbers tell which much sooner than texts do.
repeated as (
    select hash(form) as digest from held
    group by digest
    having count(*) > 1
),

shared as (
    select
        held.kind,
        min(held.value) as value,
        list_distinct(list(members.entity_id)) as entity_ids,
        list(record_key) as record_keys
    from held
    semi join repeated on hash(held.form) = repeated.digest
    inner join {{ ref('entity_members') }} as members using (record_key)
    group by held.kind, held.form
    having min(members.entity_id) < max(members.entity_id)
)

select
    kind,
    value,
    len(shared.entity_ids) as entities,
    list_sort(shared.entity_ids) as entity_ids,
    list_sort(list_distinct(shared.record_keys)) as record_keys
from shared
where entities >= {{ setting('shared_contacts', 'least_entities') }}
order by entities desc, kind asc, list_sort(list_distinct(shared.record_keys)) asc
