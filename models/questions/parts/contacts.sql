-- One row per phone and address of a party record that is no placeholder, in the form in which it is compared.
-- The forms are those of matching's `phone` and `address`, from the same seeds. A view cannot call that code.
{{ config(schema='matching') }}

with parties as not materialized (
    select * from {{ ref('customer') }}
),

given_phones as (
    select record_key, 'phone' as attribute, phone from parties
    union all
    select record_key, 'other_phones' as attribute, unnest(other_phones) as phone from parties
    where len(other_phones) > 0
),

given_addresses as (
    select record_key, 'address' as attribute, address, city, postcode from parties
    union all by name
    select record_key, 'other_addresses' as attribute, unnest(other_addresses) as address from parties
    where len(other_addresses) > 0
),

blanks as (
    select {{ letters('placeholder') }} as blank from {{ ref('placeholders') }}
    union all
    select '' as blank
),

-- Noise is spelled as nothing, and a unit with a # before it.
spellings as (
    select
        {{ letters('word') }} as written,
        arg_max(coalesce(nullif({{ letters('standard') }}, ''), {{ letters('word') }}), line) as standard_word,
        if(bool_or(kind = 'address_noise'), '', if(bool_or(kind = 'unit'), '#', '') || standard_word) as spelling
    from {{ ref('words') }}
    where kind in ('street', 'unit', 'address_noise')
    group by written
),

vocabulary as (
    select
        list(written) as written,
        list(spelling) as spellings,
        coalesce(string_agg(translate(standard_word, written, ''), ''), '') as added_letters
    from spellings
),

phones as (
    select
        record_key,
        attribute,
        phone as value,
        {{ letters('phone') }} as bare,
        -- The end of a number is the same with or without its country code and trunk prefix.
        regexp_replace(bare, '([0-9])(x|ext)[0-9]+$|[^0-9]', '\1', 'g') as digits,
        right(digits, 9) as ending,
        -- But it lacks the first digit of a North American area code.
        regexp_full_match(digits, '(0*1)?[2-9][0-9]{9}') as has_area
    from given_phones
    where phone is not null
),

addresses as (
    select
        record_key,
        attribute,
        concat_ws(', ', address, city, postcode) as value,
        {{ letters('city') }} as city,
        {{ letters('postcode') }} as postcode,
        case
            -- Most are plain words, which this splits in a third of the time.
            when regexp_full_match(address, '[0-9A-Za-z]+(,? [0-9A-Za-z]+)*')
                then string_split(replace(lower(address), ',', ''), ' ')
            else regexp_extract_all(regexp_replace(regexp_replace(
                {{ folded('address') }}, '\b([a-z])\.([a-z]{2})', '\1 \2', 'g'
            ), '\b([a-z])\.|[''`]', '\1', 'g'), '[\pL\pN]+')
        end as words
    from given_addresses
    where address is not null
),

meant as (
    select
        addresses.* exclude (city, postcode, words),
        vocabulary.added_letters,
        if(city in (from blanks), null, city) as city,
        if(postcode in (from blanks), null, postcode) as postcode,
        coalesce(list_aggr(
            [nullif(coalesce(spellings[list_position(written, word)], word), '') for word in words], 'string_agg', ' '
        ), '') as spelled
    from addresses
    cross join vocabulary
    where list_aggr(words, 'string_agg', '') not in (from blanks)
),

-- "Flat 3" is written before the street as often as after it.
split as (
    select
        * exclude (spelled),
        replace(if('#' in spelled, regexp_replace(spelled, '(#[^ ]+ ?)+[^ ]*', '', 'g'), spelled), ' ', '') as street,
        if('#' in spelled, regexp_replace(spelled, '#([^ ]+) ?([^ #]*)|[^#]+', '\1\2', 'g'), '') as unit
    from meant
)

select
    record_key,
    'phone' as kind,
    attribute,
    value,
    if(has_area, right(digits, 10), ending) as form,
    if(has_area, ending, null) as line_form,
    null as town_form,
    value as given_letters,
    '' as added_letters
from phones
-- As conditions of their own, these would be moved before the normalising, and repeat it.
where if(length(ending) >= 6 and ending <> repeat(ending[1], length(ending)), bare, '') not in (from blanks)
union all
select
    record_key,
    'address' as kind,
    attribute,
    value,
    concat(street, coalesce(postcode, city), unit) as form,
    -- The forms that it would have on one line, and without its postcode.
    street || city || postcode || unit as line_form,
    if(postcode is null, null, street || city || unit) as town_form,
    {{ folded('value') }} as given_letters,
    added_letters
from split
