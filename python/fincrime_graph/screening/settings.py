"""The lists that a run screens against, and the rules for each."""

import duckdb

from fincrime_graph.errors import refuse_all
from fincrime_graph.names.compare import THRESHOLD
from fincrime_graph.sql import literal

_LISTS = f"select * replace (coalesce(threshold, {THRESHOLD}) as threshold) from config.lists"
_PROBLEMS = f"""
    select format('lists.csv line {{}}: {{}}.', line, case
        when list not in (
            select source from config.source_files where input_table in ('list_entries', 'external_entities')
        ) then 'no row of source_files.csv gives this source list_entries or external_entities'
        when least(threshold, auto_threshold) <= 0 or greatest(threshold, auto_threshold) > 1
            then 'a threshold is above 0 and at most 1'
        when category = 'sanctions' and auto_threshold is not null
            then 'sanctions hits always go to review, so leave auto_threshold empty'
        when auto_threshold < threshold then 'auto_threshold cannot be below threshold'
    end)
    from ({_LISTS})
    union
    select format('lists.csv has no row for {{}}, which would not be screened. Add one with its category.', source)
    from config.source_files
    where input_table = 'list_entries' and source not in (select list from config.lists)
    order by all"""


def check_lists(con: duckdb.DuckDBPyConnection) -> None:
    refuse_all([problem for (problem,) in con.execute(_PROBLEMS).fetchall() if problem])


def active_lists(code: str) -> str:
    """A query for the enabled lists that have landed. `code` is a digest of all else that decides a score."""
    return f"""
        select
            list,
            category,
            threshold,
            category <> 'sanctions' as is_strict,
            sha256(json_array({literal(code)}, threshold, is_strict)) as rules
        from ({_LISTS})
        where enabled and list in (
            select source from landing.files where input_table in ('list_entries', 'external_entities')
        )"""
