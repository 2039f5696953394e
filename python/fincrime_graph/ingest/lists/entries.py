"""Makes one row of each list entry from its rows of `list_entries` and `list_details`."""

from collections.abc import Callable

import duckdb
import pyarrow as pa

from fincrime_graph.ingest.lists.births import periods
from fincrime_graph.ingest.lists.remarks import FACTS, facts

_TEXTS = pa.list_(pa.string())
_FACTS = pa.schema({"record_key": pa.string()} | dict.fromkeys(FACTS, _TEXTS))
_PERIOD = pa.struct({"first": pa.date32(), "last": pa.date32()})
_BIRTHS = pa.schema({"birth": pa.string(), "periods": pa.list_(_PERIOD)})
_MERGED = ["aliases", *FACTS, "addresses"]


def assemble(
    con: duckdb.DuckDBPyConnection, entries: str, details: str, warn: Callable[[str], None]
) -> duckdb.DuckDBPyRelation:
    """`entries` and `details` name the two input tables. The result reads temporary tables of `con`."""
    con.execute(f"""
        create or replace temporary table continued as
        select entry.* replace (nullif(concat(entry.remarks, rest.remarks), '') as remarks)
        from {entries} as entry
        left join (
            select entry_key, string_agg(remarks, '' order by detail_id) as remarks from {details} group by all
        ) as rest on entry.record_key = rest.entry_key""")
    remarks = con.execute("select record_key, remarks from continued where remarks is not null").fetchall()
    found = [{"record_key": key, **facts(text)} for key, text in remarks]
    con.register("remarked", pa.Table.from_pylist(found, _FACTS))

    merged = ", ".join(f"list_sort(list_distinct(flatten(list({name})))) as {name}" for name in _MERGED)
    con.execute(f"""
        create or replace temporary table merged as
        select record_key, {merged} from (
            select record_key, {", ".join(_MERGED)} from continued
            union all by name select entry_key as record_key, {", ".join(_MERGED)} from {details}
            union all by name from remarked
            union all by name select record_key, [date_of_birth::varchar] as birth_dates from continued
        ) group by record_key""")
    texts = con.execute("select distinct unnest(birth_dates) from merged").fetchall()
    births = [{"birth": text, "periods": periods(text)} for (text,) in texts]
    con.register("births", pa.Table.from_pylist(births, _BIRTHS))
    # The date that cannot be read may be the true one, so the others must not clear anybody.
    con.execute("""
        create or replace temporary table born as
        select record_key, if(min(len(periods)) > 0, list_sort(list_distinct(flatten(list(periods)))), []) as periods
        from (select record_key, unnest(birth_dates) as birth from merged) join births using (birth)
        group by record_key""")
    _report(con, details, warn)

    return con.sql(f"""
        select
            continued.* exclude (date_of_birth, source_file, source_line)
                replace ({", ".join(f"merged.{name} as {name}" for name in _MERGED)}),
            coalesce(born.periods, []) as birth_periods
        from continued join merged using (record_key) left join born using (record_key)""")


def _report(con: duckdb.DuckDBPyConnection, details: str, warn: Callable[[str], None]) -> None:
    problems = {
        "continued semi join (from born where periods = []) using (record_key)": (
            "a birth date that cannot be read, so they are screened without any. Write it as YYYY-MM-DD, "
            "a year, or two of those with 'to' between them"
        ),
        f"{details} anti join continued on entry_key = record_key": (
            "no entry, so they are not screened. Check that the list's files are whole and of one edition"
        ),
    }
    for rows, problem in problems.items():
        counted = f"select source_file, count(*), min(source_line) from {rows} group by all order by all"
        for file, count, line in con.execute(counted).fetchall():
            warn(f"{file}: {count:,} rows, from line {line}, have {problem}.")
