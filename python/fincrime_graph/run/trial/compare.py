"""Compares two states of a table by value. What it reports holds counts and column names, never a value."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import duckdb

from fincrime_graph.sql import identifiers
from fincrime_graph.storage.warehouse.segments import describe


@dataclass(frozen=True)
class Difference:
    table: str
    only_published: int
    only_rebuilt: int
    # Rows with the same key and other values. A table without a key counts such a row on both sides.
    changed: int = 0
    columns: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        counts = {
            "only published": self.only_published,
            "only rebuilt": self.only_rebuilt,
            "changed": self.changed,
        }
        parts = [f"{rows:,} {'row' if rows == 1 else 'rows'} {how}" for how, rows in counts.items() if rows]
        if self.columns:
            parts.append(f"differs in {', '.join(self.columns)}")
        return f"{self.table}: {'; '.join(parts)}."


def compare(
    con: duckdb.DuckDBPyConnection,
    table: str,
    published: str | None,
    rebuilt: str | None,
    key: Sequence[str] = (),
) -> Difference | None:
    """Each side is a query, or None if the table is absent there, which is the same as empty."""
    if published is None or rebuilt is None:
        old, new = (_count(con, side) if side else 0 for side in (published, rebuilt))
        return Difference(table, old, new) if old or new else None
    was, now = describe(con, published), describe(con, rebuilt)
    shared = [name for name in was if was[name] == now.get(name)]
    columns = [name for name in was | now if name not in shared]
    if not shared:
        return Difference(table, _count(con, published), _count(con, rebuilt), columns=columns)

    # _surplus is how many more times a row was published than rebuilt.
    con.execute(f"""
        create or replace temporary table unequal as
        select {identifiers(shared)}, sum(_side) as _surplus
        from (
            select {identifiers(shared)}, 1 as _side from ({published})
            union all
            select {identifiers(shared)}, -1 from ({rebuilt})
        )
        group by all having _surplus <> 0
    """)
    ((old, new),) = con.execute(
        "select coalesce(sum(greatest(_surplus, 0)), 0), coalesce(-sum(least(_surplus, 0)), 0) from unequal"
    ).fetchall()
    changed = 0
    if old and new and set(key) <= set(shared):
        changed = _count(con, _on_both_sides(key)) if key else 0
        columns += _differing(con, key, [name for name in shared if name not in key])
    return (
        Difference(table, old - changed, new - changed, changed, columns) if old or new or columns else None
    )


def _count(con: duckdb.DuckDBPyConnection, query: str) -> int:
    return int(con.execute(f"select count(*) from ({query})").fetchall()[0][0])


def _on_both_sides(key: Sequence[str]) -> str:
    return (
        f"select {identifiers(key)} from unequal group by all having min(_surplus) < 0 and max(_surplus) > 0"
    )


def _differing(con: duckdb.DuckDBPyConnection, key: Sequence[str], columns: list[str]) -> list[str]:
    rows = f"unequal semi join ({_on_both_sides(key)}) using ({identifiers(key)})" if key else "unequal"
    return [
        name
        for name in columns
        if _count(con, f"select 1 from {rows} group by {identifiers([*key, name])} having sum(_surplus) <> 0")
    ]
