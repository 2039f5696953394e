-- One row per problem across the rows of the access seeds. Any row stops the run.
{{ config(materialized='gate') }}

with users as (
    select * from {{ ref('users') }}
),

roles as (
    select * from {{ ref('roles') }}
),

domains as (
    select * from {{ ref('business_domains') }}
),

granted_jurisdictions as (
    select
        line,
        upper(trim(unnest(regexp_split_to_array(jurisdictions, '[|,;]')))) as code
    from users
),

granted_domains as (
    select
        line,
        upper(unnest(regexp_extract_all(business_domains, '[^|,;\s]'))) as code
    from users
)

select format('users.csv line {}: the role {} is not in roles.csv.', users.line, users.role) as message
from users
anti join roles on lower(users.role) = lower(roles.role)
union all
select format('users.csv line {}: an earlier line has this user in another letter case.', line) as message
from users
qualify line > min(line) over (partition by lower(user_name))
union all
select format('roles.csv line {}: an earlier line has this role in another letter case.', line) as message
from roles
qualify line > min(line) over (partition by lower(role))
union all
select format('users.csv line {}: {} is not in jurisdictions.csv.', granted.line, granted.code) as message
from granted_jurisdictions as granted
anti join {{ ref('jurisdictions') }} as known on granted.code = upper(known.jurisdiction)
where granted.code not in ('', '*', '-')
union all
select format('users.csv line {}: {} is not in business_domains.csv.', granted.line, granted.code) as message
from granted_domains as granted
anti join domains on granted.code = upper(domains.business_domain)
where granted.code not in ('*', '-')
union all
select format('business_domains.csv line {}: a business domain is one letter or digit.', line) as message
from domains
where not regexp_full_match(business_domain, '[A-Za-z0-9]')
