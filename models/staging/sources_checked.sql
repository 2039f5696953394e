-- One row per problem across the rows of the source seeds. Any row stops the run.
{{ config(materialized='gate') }}

with sources as (
    select * from {{ ref('sources') }}
),

files as (
    select * from {{ ref('source_files') }}
),

contract as (
    select * from {{ ref('input_columns') }}
),

mappings as (
    select
        mapped.*,
        contract.data_type as contract_type,
        coalesce(contract.data_type, mapped.data_type) as column_type,
        count(distinct column_type) over (partition by mapped.input_table, mapped.column_name) as type_count,
        list_transform(string_split(upper(mapped.format), '|'), lambda item: trim(item)) as formats,
        list_transform(string_split(mapped.extract, '|'), lambda item: trim(item)) as extracts
    from {{ ref('source_columns') }} as mapped
    left join contract using (input_table, column_name)
),

feeds as (
    select
        source,
        input_table,
        list(extract_name) as extracts
    from (
        select source, input_table, files.extract as extract_name from files
        union all
        select source, unnest(['customers', 'customer_details', 'consents']) as input_table, 'documents' as extract_name
        from {{ ref('source_documents') }}
    )
    group by all
),

problems as (
    select
        'sources' as seed,
        line,
        case
            when not regexp_full_match(source, '[a-z][a-z0-9]*(_[a-z0-9]+)*')
                then 'name the source with lower-case letters, digits and single underscores'
            when refers_to not in (select known.source from sources as known)
                then 'refers_to is not a source of this file'
        end as problem
    from sources
    union all
    select
        'source_files' as seed,
        line,
        case
            when source not in (select sources.source from sources) then 'add the source to sources.csv'
            when input_table not in (select contract.input_table from contract)
                then 'input_table is not a table of input_columns.csv'
            when not regexp_full_match(files.extract || coalesce(part, ''), '[\w.-]+')
                then 'name the extract and its part with letters, digits, dots, dashes and underscores'
            when contains(pattern, '/') then 'the pattern is a file name, with no folder'
            when
                least(max_drop_percent, max_reject_percent, max_ignored_percent) < 0
                or greatest(max_drop_percent, max_reject_percent, max_ignored_percent) > 100
                then 'a percentage is from 0 to 100'
            when max_age_days < 0 then 'max_age_days cannot be negative'
            when time_zone <> 'UTC' and time_zone not in (select zones.name from pg_timezone_names() as zones)
                then 'time_zone is not a zone name such as Europe/London'
        end as problem
    from files
    union all
    select
        'source_columns' as seed,
        mappings.line,
        case
            when feeds.source is null then 'no row of source_files.csv has this source and input_table'
            when not list_has_all(feeds.extracts, mappings.extracts)
                then 'extract is not one of this source and input_table in source_files.csv'
            when mappings.file_column is not null and mappings.expression is not null
                then 'give a file_column or an expression, not both'
            when mappings.column_type is null
                then
                    mappings.column_name || ' is not a column of ' || mappings.input_table
                    || '. Correct it or, to add it as an extra column, give a data_type'
            when mappings.data_type <> mappings.contract_type
                then mappings.column_name || ' has the type ' || mappings.contract_type
            when mappings.contract_type is null and (
                not regexp_full_match(mappings.column_name, '[a-z][a-z0-9_]*')
                or regexp_full_match(
                    mappings.column_name,
                    'source(_file|_line|_part|_variant)?|reason|label|name|(node|edge)_id|is_unknown_account'
                )
                or mappings.column_name in (select contract.key_name from contract)
            ) then 'an extra column needs a lower-case name that the project does not use itself'
            when mappings.type_count > 1 then 'another row gives this column another data_type'
            when mappings.format is null then null
            when mappings.column_type in ('integer', 'number', 'money')
                then
                    if(
                        mappings.format in ('1,234.56', '1.234,56'),
                        null,
                        'format is "1,234.56" or "1.234,56"'
                    )
            when mappings.column_type not in ('date', 'timestamp') then 'only dates and numbers have a format'
            when not list_has_all(
                (select list(upper(accepted.format)) || ['YYYY'] from {{ ref('date_formats') }} as accepted),
                mappings.formats
            ) then 'format is not in date_formats.csv. Correct it, or add it there'
        end as problem
    from mappings
    left join feeds using (source, input_table)
)

select format('{}.csv line {}: {}.', seed, line, problem) as message
from problems
where problem is not null
