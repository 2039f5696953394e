"""What each published date holds and changed, from the tables that a user's session shows."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from typing import Any

from duckdb import DuckDBPyConnection

MOST_LISTED = 200

_NEW_FOR_REVIEW = """
    select _date, count(*) from (
        select _date, _change, route from history.matching__matches
        union all
        select _date, _change, route from history.matching__screening_hits
    ) where _change = 'insert' and route = 'review' group by all"""
_CHANGES = "select business_date, element, element_type, change, count(*) from graph.changes group by all"


@dataclass(frozen=True)
class TypeCount:
    element: str
    type: str
    total: int
    inserted: int
    updated: int
    deleted: int


@dataclass(frozen=True)
class DateFigures:
    business_date: date
    types: list[TypeCount]
    new_for_review: int
    # None for a user who is shown no rejected rows.
    rejected: int | None


@dataclass(frozen=True)
class LoadedFile:
    file: str
    input_table: str
    status: str
    rows_read: int | None
    rows_loaded: int | None
    rows_rejected: int | None
    rows_duplicate: int | None
    values_ignored: int | None


@dataclass(frozen=True)
class Rejects:
    source: str
    input_table: str
    file: str | None
    reason: str
    rows: int
    first_line: int | None


def figures(con: DuckDBPyConnection, days: list[date]) -> list[DateFigures]:
    """The latest first."""
    changes: dict[tuple[date, str, str], Counter[str]] = defaultdict(Counter)
    totals = Counter[tuple[str, str]]()
    for day, element, name, change, count in con.execute(_CHANGES).fetchall():
        changes[day, element, name][change] = count
        totals[element, name] += count * {"insert": 1, "delete": -1}.get(change, 0)
    # A record that has moved into a limited user's sight has no insert that they may see.
    for name, count in con.execute("select node_type, count(*) from graph.nodes group by all").fetchall():
        totals["node", name] = count
    for_review = dict(con.execute(_NEW_FOR_REVIEW).fetchall())
    rejected = dict(
        con.execute("select business_date, count(*) from audit.rejected_rows group by all").fetchall()
    )
    found = []
    for day in sorted(days, reverse=True):
        types = []
        for key in sorted(totals):
            made = changes[(day, *key)]
            if totals[key] or made:
                types.append(TypeCount(*key, totals[key], made["insert"], made["update"], made["delete"]))
            totals[key] -= made["insert"] - made["delete"]
        found.append(DateFigures(day, types, for_review.get(day, 0), rejected.get(day, 0)))
    return found


def loaded_files(con: DuckDBPyConnection, day: date) -> list[LoadedFile]:
    """Those with the most rejected rows first."""
    query = f"""
        select {", ".join(LoadedFile.__annotations__)} from audit.files where business_date = ?
        order by rows_rejected desc, file, input_table"""
    return [LoadedFile(*row) for row in _first(con, query, day)]


def rejects(con: DuckDBPyConnection, day: date) -> list[Rejects]:
    query = """
        select source, input_table, file, reason, count(*) as rows, min(line) from audit.rejected_rows
        where business_date = ? group by all order by rows desc, source, input_table, file, reason"""
    return [Rejects(*row) for row in _first(con, query, day)]


def _first(con: DuckDBPyConnection, query: str, day: date) -> list[tuple[Any, ...]]:
    return con.execute(f"{query} limit {MOST_LISTED}", [day]).fetchall()
