"""Says whose each finding is.

A file is linked to a customer by a value of a class that `joins`. Other values in it are that customer's if
the bank already holds them for that customer, or if they stand in a line, block or file that shows nobody else.
"""

import duckdb
import pyarrow as pa

from fincrime_graph.privacy.discovery import customers
from fincrime_graph.privacy.discovery.names import spellings
from fincrime_graph.privacy.discovery.tables import ABOUT_FILE, FINDINGS
from fincrime_graph.sql import identifiers, registered

# A value that more entities share is a branch's or a stand-in, and links a file to none of them.
MOST_SHARING = 10

_FOUND = f"""
    select
        landed_file, file, block, findings.line, is_row, data_class, value, normalised, compared_with,
        coalesce(joins, false) as joins
    from {FINDINGS} as findings left join config.data_classes using (data_class)"""

_LINKS = f"""
    with joining as (
        from known semi join (from found where joins) using (compared_with, normalised)
        join resolution.entity_members using (record_key)
        qualify count(distinct entity_id) over (partition by compared_with, normalised) <= {MOST_SHARING}
    )
    select distinct file, entity_id, record_key
    from (select distinct file, compared_with, normalised from found where joins)
    join joining using (compared_with, normalised)"""

_ATTRIBUTED = f"""
    with held as (
        select distinct entity_id, compared_with, normalised
        from known join resolution.entity_members using (record_key) semi join links using (entity_id)
    ), own as (
        select distinct file, entity_id, data_class, value, normalised
        from (select distinct file, entity_id from links)
        join held using (entity_id)
        join found using (file, compared_with, normalised)
    ), marked as (
        select
            found.*,
            joins or coalesce(compared_with in ('email', 'name'), false) or is_known is not null as shows_person,
            bool_or(joins) over (partition by landed_file, file, block, line) as has_link
        from found
        left join (select distinct compared_with, normalised, true as is_known from known)
            using (compared_with, normalised)
    ), scoped as (
        -- Lines are records only where each has a link of its own. Otherwise they may be wrapped prose.
        select *, 'line' as basis, [block, line] as scope from marked where not is_row and line is not null
        qualify bool_and(has_link) over (partition by landed_file, file, block)
        union all
        select *, if(is_row, 'row', 'paragraph'), [block] from marked where block > 0
        union all
        select *, 'file', [] from marked qualify not bool_or(is_row) over (partition by file)
    ), scopes as (
        select
            file, basis, scope,
            count(distinct (data_class, normalised)) filter (shows_person) as people,
            count(distinct normalised) filter (compared_with = 'identifier') as identifiers
        from scoped group by all having people > 0 and identifiers <= 1 and not bool_and(shows_person)
    ), explained as (
        select file, basis, scope, entity_id, count(distinct (data_class, normalised)) as people
        from scoped semi join scopes using (file, basis, scope) join own using (file, data_class, value, normalised)
        group by all having bool_or(joins)
    ), sole as (
        from explained semi join scopes using (file, basis, scope, people)
        qualify count(*) over (partition by file, basis, scope) = 1
    ), inferred as (
        select file, entity_id, data_class, value, basis, compared_with
        from scoped join sole using (file, basis, scope)
        qualify not shows_person and count(distinct normalised) over (partition by file, basis, scope, data_class) = 1
    ), attributed as (
        select file, entity_id, data_class, value, 'known' as basis from own
        union all
        -- Another id than the one on record is taken for another person's.
        select * exclude (compared_with) from inferred
        anti join (from held where compared_with = 'identifier') using (entity_id, compared_with)
    ), files as (
        select distinct on (file) {identifiers(ABOUT_FILE)} from {FINDINGS} order by file, landed_file desc, finding
    )
    select
        record_key, file, data_class, value,
        arg_min(basis, list_position(['known', 'row', 'line', 'paragraph', 'file'], basis)) as basis,
        files.* exclude (file)
    from attributed join links using (file, entity_id) join files using (file)
    group by all"""


def subject_findings(con: duckdb.DuckDBPyConnection) -> str:
    """SQL for the rows of privacy.subject_findings. It reads temporary tables, which this makes."""
    con.execute(f"create or replace temporary view found as {_FOUND}")
    kinds = dict(con.execute("select compared_with, bool_or(joins) from found group by all").fetchall())
    con.execute(f"create or replace temporary table known as {customers.values(set(kinds))}")
    # Spelling every name is slow, so it is done only where names are what links a file.
    if kinds.get("name"):
        _add_names(con, "graph.customer")
    con.execute(f"create or replace temporary table links as {_LINKS}")
    if kinds.get("name") is False:
        members = "from resolution.entity_members semi join links using (entity_id)"
        _add_names(con, f"(from graph.customer semi join ({members}) using (record_key))")
    return _ATTRIBUTED


def _add_names(con: duckdb.DuckDBPyConnection, whose: str) -> None:
    names = con.sql(customers.names(con, whose)).to_arrow_table()
    spelled = pa.array(map(spellings, names["name"].to_pylist()), pa.list_(pa.string()))
    with registered(con, spelled=names.append_column("spellings", spelled)):
        con.execute("insert into known select record_key, 'name', unnest(spellings) from spelled")
