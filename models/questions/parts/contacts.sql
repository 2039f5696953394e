-- One row per phone and address of a party record that is no placeholder, in the form in which it is compared.
-- The forms are those of matching's `phone` and `address`, from the same seeds. A view cannot call that code.
{{ config(schema='matching') }}

with given as not materialized (
    select
        record_key,
        unnest(list_prepend(phone, other_phones)) as phone,
        unnest(list_prepend(address, other_addresses)) as address,
        unnest([true]) is not null as is_main,
        unnest([city]) as city,
        unnest([postcode]) as postcode
    from {{ ref('customer') }}
),

blanks as (
    select {{ letters('placeholder') }} as blank from {{ ref('placeholders') }}
    union all
    select '' as blank
),

vocabulary as (
    select
        list(word) filter (kind = 'address_noise') as noise,
        list(word) filter (kind = 'unit') as units,
        list(word order by line desc) filter (kind in ('street', 'unit')) as written,
        list(coalesce(standard, word) order by line desc) filter (kind in ('street', 'unit')) as standards
    from (
        select
            line,
            kind,
            {{ letters('word') }} as word,
            nullif({{ letters('standard') }}, '') as standard
        from {{ ref('words') }}
    ) as spelled
),

phones as (
    select
        record_key,
        if(is_main, 'phone', 'other_phones') as attribute,
        phone as value,
        {{ letters('phone') }} as bare,
        -- The end of a number is the same with or without its country code and trunk prefix.
        regexp_replace(bare, '([0-9])(x|ext)[0-9]+$|[^0-9]', '\1', 'g') as digits,
        right(digits, 9) as ending,
        -- But it lacks the first digit of a North American area code.
        regexp_full_match(digits, '(0*1)?[2-9][0-9]{9}') as has_area
    from given
    where phone is not null
),

addresses as (
    select
        record_key,
        if(is_main, 'address', 'other_addresses') as attribute,
        concat_ws(', ', address, city, postcode) as value,
        {{ letters('city') }} as city,
        {{ letters('postcode') }} as postcode,
        regexp_extract_all(regexp_replace(regexp_replace(
            {{ folded('address') }}, '\b([a-z])\.([a-z]{2})', '\1 \2', 'g'
        ), '\b([a-z])\.|[''`]', '\1', 'g'), '[\pL\pN]+') as words
    from given
    where address is not null
),

meant as (
    select
        addresses.* exclude (city, postcode, words),
        if(city in (from blanks), null, city) as city,
        if(postcode in (from blanks), null, postcode) as postcode,
        list_filter(words, word -> not coalesce(list_contains(noise, word), false)) as kept,
        list_transform(kept, word -> coalesce(standards[list_position(written, word)], word)) as spelled,
        -- "Flat 3" is written before the street as often as after it.
        list_transform(kept, word -> coalesce(list_contains(units, word), false)) as is_unit
    from addresses
    cross join vocabulary
    where array_to_string(words, '') not in (from blanks)
),

split as (
    select
        * exclude (kept, spelled, is_unit),
        list_transform(is_unit, (flag, n) -> flag or (n > 1 and is_unit[n - 1])) as in_unit,
        coalesce(array_to_string(list_filter(spelled, (word, n) -> not in_unit[n]), ''), '') as street,
        coalesce(array_to_string(list_where(spelled, in_unit), ''), '') as unit
    from meant
)

select
    record_key,
    'phone' as kind,
    attribute,
    value,
    if(has_area, right(digits, 10), ending) as form,
    if(has_area, ending, null) as line_form,
    null as town_form
from phones
where length(ending) >= 6 and ending <> repeat(ending[1], length(ending)) and bare not in (from blanks)
union all
select
    record_key,
    'address' as kind,
    attribute,
    value,
    concat(street, coalesce(postcode, city), unit) as form,
    -- The forms that it would have on one line, and without its postcode.
    street || city || postcode || unit as line_form,
    if(postcode is null, null, street || city || unit) as town_form
from split
