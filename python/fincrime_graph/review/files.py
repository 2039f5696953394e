"""Reads a file of decisions that were made elsewhere, and refuses it whole if any row is wrong."""

from pathlib import Path

import duckdb
import pyarrow as pa

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.resolve.evaluation.labels import NO, YES
from fincrime_graph.review.checks import LONGEST_REASON, LONGEST_USER
from fincrime_graph.review.evidence import LIST_TYPES
from fincrime_graph.review.pairs import typed_pairs
from fincrime_graph.sql import literals

# Each column, and the names that it may have.
_COLUMNS = {
    "one": ("left_key", "record_key", "customer_key"),
    "other": ("right_key", "list_key"),
    "one_given": ("left_type", "record_type"),
    "other_given": ("right_type", "list_type"),
    "decision": ("decision", "action", "is_match", "status"),
    "decided_by": ("decided_by", "cleared_by", "user", "reviewer", "who"),
    "decided_at": ("decided_at", "cleared_at", "decided_on", "cleared_on", "date", "when"),
    "proposed_by": ("proposed_by",),
    "reason": ("reason", "comment", "why"),
}
_APPROVING = (
    *YES,
    "approve",
    "approved",
    "accept",
    "accepted",
    "match",
    "confirmed",
    "truematch",
    "truepositive",
)
_REJECTING = (*NO, "reject", "rejected", "clear", "cleared", "nomatch", "falsepositive")
# What a key stands for when no node has it.
_SOURCE_TYPES = """
    select source, min(node_type) as node_type
    from config.source_files
    inner join (
        values ('customers', 'customer'), ('list_entries', 'list_entry'), ('external_entities', 'external_entity')
    ) as types(input_table, node_type) using (input_table)
    group by source"""


def read_decisions(con: duckdb.DuckDBPyConnection, path: Path, cleared_hits: bool) -> None:
    con.register("file_rows", _rows(con, path, cleared_hits))
    check_decisions(con, path, cleared_hits)


def check_decisions(con: duckdb.DuckDBPyConnection, path: Path, cleared_hits: bool) -> None:
    """From `file_rows`, leaves the temporary table `file_decisions`, with a typed pair for each line."""
    unsaid = "false" if cleared_hits else "null"
    con.execute(rf"""
        create temporary table file_lines as
        select
            * exclude (decision) replace ({_key("one")} as one, {_key("other")} as other),
            case
                when decision is null then {unsaid}
                when regexp_replace(lower(decision), '[\s_-]', '', 'g') in ({literals(_APPROVING)}) then true
                when regexp_replace(lower(decision), '[\s_-]', '', 'g') in ({literals(_REJECTING)}) then false
            end as is_match
        from file_rows
    """)
    _type_keys(con)
    con.execute(f"""
        create temporary table file_decisions as
        select * exclude (preference) from ({typed_pairs("from file_lines", "from file_nodes", "from config.rulesets")})
        qualify row_number() over (partition by line order by preference) = 1""")
    found = con.execute(
        f"from ({_problems(cleared_hits)}) where problem is not null order by line"
    ).fetchall()
    refuse_all([f"{path.name} line {line}: {problem}" for line, problem in found])


def _rows(con: duckdb.DuckDBPyConnection, path: Path, cleared_hits: bool) -> pa.Table:
    rows = read_rows(path, [name for names in _COLUMNS.values() for name in names])
    found = {
        column: [name for name in names if name in rows.column_names] for column, names in _COLUMNS.items()
    }
    keys = ("record_key", "list_key") if cleared_hits else ("left_key", "right_key")
    required = dict(zip(("one", "other"), keys, strict=True)) | (
        {} if cleared_hits else {"decision": "decision"}
    )
    required |= {"decided_by": "decided_by", "decided_at": "decided_at"}
    if missing := [name for column, name in required.items() if not found[column]]:
        raise Refusal(
            f"{path.name} has no column {', '.join(missing)}. It needs {', '.join(required.values())}."
        )
    for column, names in found.items():
        if len(names) > 1 and names[0] != _COLUMNS[column][0]:
            raise Refusal(
                f"{path.name} has both {' and '.join(names)}. Name the right one {_COLUMNS[column][0]}."
            )
    empty = pa.nulls(len(rows), pa.string())
    columns = {column: rows[names[0]] if names else empty for column, names in found.items()}
    formats = [form for (form,) in con.execute("select format from config.date_formats").fetchall()]
    try:
        columns["decided_at"] = DateReader(formats, set()).times(columns["decided_at"], "UTC", con)
    except Refusal as error:
        raise Refusal(f"{path.name}: decided_at {error}. Write the dates as YYYY-MM-DD.") from None
    return pa.table(columns | {"line": rows["line"]})


def _key(column: str) -> str:
    """Sources are named in lower case, and ids are kept as written."""
    return f"lower(regexp_extract({column}, '^[^:]*')) || regexp_extract({column}, '(?s):.*')"


def _type_keys(con: duckdb.DuckDBPyConnection) -> None:
    """A key's type is the one given, or else that of a node with that key, or else the usual one of its source."""
    con.execute(f"""
        create temporary table file_nodes as
        with keys as (
            select distinct unnest([one, other]) as record_key, lower(unnest([one_given, other_given])) as given
            from file_lines
        ),
        found as (
            select record_key, node_type from graph.nodes semi join (from keys where given is null) using (record_key)
            where node_type in (
                select unnest([source_type, target_type, 'derived_entity']) from config.rulesets
                union select node_type from ({_SOURCE_TYPES})
            )
        )
        from found
        union
        select record_key, coalesce(given, node_type)
        from keys
        inner join ({_SOURCE_TYPES}) on source = regexp_extract(record_key, '^([^:]+):.', 1)
        left join (select distinct record_key, true as is_found from found) using (record_key)
        where given is not null or is_found is null""")


def _problems(cleared_hits: bool) -> str:
    unknown = (
        "key is not <source>:<id> with a source of customers or of a list, such as bank:C001 or ofac:2674."
    )
    subject = f"if(right_type in ({literals(LIST_TYPES)}), ['hit'], []) || if(right_type = 'list_entry', [], ['match'])"
    return rf"""
        with needing_two as (
            select coalesce(list(lower(subject || ' ' || action)), []) as kinds
            from config.approvals where try_cast(second_approver as boolean)
        )
        select line, case
            when a.record_key is null then 'the first {unknown}'
            when b.record_key is null then 'the second {unknown}'
            when one = other then 'both keys are the same. Remove the row.'
            when left_type is null then 'no ruleset or list compares nodes of these types. Check both keys.'
            when {cleared_hits} and right_type not in ({literals(LIST_TYPES)})
                then 'neither key is that of a list entry. Use fcg import decisions for matches.'
            when is_match is null then 'the decision is neither approve nor reject. Correct it, or remove the row.'
            when decided_by is null then 'decided_by is empty. Say who decided.'
            when length(decided_by) > {LONGEST_USER} or length(proposed_by) > {LONGEST_USER}
                then 'a name has over {LONGEST_USER} characters. Check the columns.'
            when length(reason) > {LONGEST_REASON} then 'reason has over {LONGEST_REASON:,} characters. Shorten it.'
            when decided_at is null then 'decided_at is empty or is no date. Write it as 2024-01-02 09:30.'
            when decided_at > now()::timestamp + interval 1 day then 'decided_at is in the future. Correct it.'
            when is_match <> first(is_match) over same_moment then format(
                'line {{}} says the opposite of this pair at the same time. Keep one.', min(line) over same_moment
            )
            when
                list_has_any(kinds, [s || if(is_match, ' approve', ' reject') for s in {subject}])
                and coalesce(lower(proposed_by) = lower(decided_by), true)
                then 'approvals.csv requires two people for this decision. Name the other one in proposed_by.'
            end as problem
        from file_lines
        cross join needing_two
        left join (select line, left_type, left_key, right_type, right_key from file_decisions) using (line)
        left join (select distinct record_key from file_nodes) as a on one = a.record_key
        left join (select distinct record_key from file_nodes) as b on other = b.record_key
        window same_moment as (partition by left_key, right_key, decided_at order by line)"""
