"""The SQL that reads a table out of its segments.

Every stored row has `_date`, the business date that wrote it. A row of a history table is one version of
its key: `_change` is insert, update or delete, and `_supersedes` is the `_date` of the version that it ends.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from itertools import groupby
from pathlib import Path

from fincrime_graph.sql import identifier, identifiers, literal, literals
from fincrime_graph.storage.encryption.engine import read_option
from fincrime_graph.storage.warehouse.manifest import Segment, Table

VERSION_COLUMNS = {"_date": "DATE", "_change": "VARCHAR", "_supersedes": "DATE"}

_NOT_CODE = re.compile(r"'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_QUALIFIED_NAME = re.compile(r"(?=\b(\w+\.\w+))")


def history_name(name: str) -> str:
    """The view that shows every version of a history table."""
    return "history." + name.replace(".", "__")


def code_of(query: str) -> str:
    """The query without its comments and texts."""
    return _NOT_CODE.sub(" ", query)


def qualified_names(query: str) -> set[str]:
    """Everything in a query that looks like `schema.table`, in lower case."""
    return set(_QUALIFIED_NAME.findall(code_of(query).replace('"', "").lower()))


def tables_named(query: str, tables: Collection[str]) -> list[str]:
    """The tables that a query reads, directly or through their history views."""
    found = qualified_names(query)
    return sorted(name for name in tables if {name.lower(), history_name(name).lower()} & found)


def replace_table(query: str, name: str, replacement: str) -> str:
    """The query with something else in each place where its code names `schema.table`."""
    schema, table = map(re.escape, name.split(".", 1))
    pattern = rf'{_NOT_CODE.pattern}|(?P<table>(?<![\w."])("\w+"\.)?"?{schema}"?\."?{table}\b"?)'
    return re.sub(
        pattern, lambda found: replacement if found["table"] else found[0], query, flags=re.I | re.S
    )


def no_rows(columns: Mapping[str, str]) -> str:
    nulls = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in columns.items())
    return f"select {nulls} where false"


def no_pattern(path: Path) -> str:
    """DuckDB takes a path as a pattern, and a folder may be called `bank [test]`."""
    return re.sub(r"[\[*?]", r"[\g<0>]", str(path))


def read_parquet(paths: Iterable[Path], key_id: str, mixed: bool = False) -> str:
    options = f"union_by_name = {mixed}, hive_partitioning = false{read_option(key_id)}"
    return f"read_parquet([{literals(map(no_pattern, paths))}], {options})"


def files(root: Path, segments: list[Segment]) -> str:
    """The segments as they were written, with every column that any of them has."""
    mixed = len({segment.layout for segment in segments}) > 1
    key_id = segments[0].key_id if segments else ""
    if not (mixed and key_id):
        return read_parquet((root / segment.path for segment in segments), key_id, mixed)
    # DuckDB crashes on union_by_name over encrypted files.
    alike = (f"from {files(root, list(each))}" for _, each in groupby(segments, lambda s: s.layout))
    return f"({' union all by name '.join(alike)})"


def scan(root: Path, segments: list[Segment], columns: Mapping[str, str], as_of: date | None = None) -> str:
    """The segments' rows in today's columns. A column that came later is null in earlier rows."""
    if not segments:
        return no_rows(columns)
    padded = f"select * from {files(root, segments)} union all by name {no_rows(columns)}"
    typed = ", ".join(
        f"try_cast({identifier(n)} as {kind}) as {identifier(n)}" for n, kind in columns.items()
    )
    return f"select {typed} from ({padded})" + (f" where _date <= {literal(as_of)}" if as_of else "")


def versions(root: Path, table: Table, as_of: date | None = None) -> str:
    return scan(root, table.segments, table.columns | VERSION_COLUMNS, as_of)


def ended(kept: str, later: str, key: list[str], join: str) -> str:
    """The rows of `kept` that a row of `later` ends (a semi join), or that none does (an anti join)."""
    same_key = " and ".join(f"later.{column} = kept.{column}" for column in map(identifier, key))
    return f"""from ({kept}) as kept {join} join (from ({later}) where _supersedes is not null) as later
        on {same_key} and later._supersedes = kept._date"""


def live(root: Path, table: Table, as_of: date | None = None) -> str:
    """The versions of a history table that nothing has ended, with their `_date`."""
    columns = table.columns | VERSION_COLUMNS
    segments = [segment for segment in table.segments if as_of or not segment.archived]
    closing = [segment for segment in segments if as_of or segment.closes]
    query = (
        f"select {identifiers(table.columns)}, _date from ({scan(root, segments, columns, as_of)}) as kept"
    )
    if not closing:
        return query
    return ended(f"{query} where _change <> 'delete'", scan(root, closing, columns, as_of), table.key, "anti")


def current(root: Path, table: Table, as_of: date | None = None) -> str:
    if table.kind == "view":
        return table.query
    if table.kind == "history":
        rows = live(root, table, as_of)
    else:
        rows = scan(root, table.segments, table.columns | {"_date": "DATE"}, as_of)
    return f"select {identifiers(table.columns)} from ({rows})"
