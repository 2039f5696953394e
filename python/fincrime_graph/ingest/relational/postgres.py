"""Reads Postgres tables as text, in one read-only transaction.

The driver's messages quote hosts, users and values, so none is passed on.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa
from pyarrow import csv

from fincrime_graph.errors import Refusal
from fincrime_graph.extras import missing_extra
from fincrime_graph.ingest.landing.header import check_distinct, column_names, letters
from fincrime_graph.ingest.relational.tables import Table

try:
    import psycopg
    from psycopg import sql
except ImportError:
    raise missing_extra("A Postgres source", "postgres") from None

CONNECT_SECONDS = 15
MOST_ROW_BYTES = 2**24
BLOCK_BYTES = 2**22
DELETED = "_deleted"

Columns = dict[str, pa.ChunkedArray]

# By SQLSTATE.
_REMEDIES = {
    "42P01": "it does not exist. Correct pattern in source_files.csv",
    "3F000": "its schema does not exist. Correct pattern in source_files.csv",
    "42501": "the user may not read it. Grant select on it",
    "42883": "its date_column is not a date or a time. Correct source_tables.csv",
    "57014": "it took too long or was cancelled. Index its date_column, or raise timeout_seconds in source_tables.csv",
    "25006": "reading it would write to the database. Name a table, or a view that only reads",
}
# An array, as a file writes a list.
_LIST = """array_to_string(array(
    select case when _item ~ '[;"]' then '"' || replace(_item, '"', '""') || '"' else _item end
    from unnest({}::text[]) as _item), ';')"""
_COLUMNS = """
    select attname, typcategory = 'A' from pg_attribute join pg_type on atttypid = pg_type.oid
    where attrelid = %s::regclass and attnum > 0 and not attisdropped order by attnum"""


@dataclass(frozen=True)
class Database:
    connection: psycopg.Connection[Any]

    def read(
        self, table: Table, known: Collection[str], since: date | None, until: date | None
    ) -> tuple[Columns, date]:
        """The `known` columns and `DELETED` of the rows from `since` to before `until`, and the date there."""
        try:
            settings = {
                "TimeZone": table.extract.time_zone,
                "DateStyle": "ISO",
                "statement_timeout": f"{table.timeout_seconds}s",
            }
            for setting in settings.items():
                self.connection.execute("select set_config(%s, %s, true)", setting)
            [(today,)] = self.connection.execute("select current_date").fetchall()
            return self._rows(table, known, since, until), today
        except psycopg.Error as error:
            other = f"the database gave {type(error).__name__}. See its log, and run again"
            remedy = _REMEDIES.get(error.sqlstate or "", other)
            raise Refusal(f"{table.title} was not imported: {remedy}.") from None

    def _rows(self, table: Table, known: Collection[str], since: date | None, until: date | None) -> Columns:
        relation = sql.Identifier(*table.extract.pattern.split(".", 1))
        is_array = dict(self.connection.execute(_COLUMNS, [relation.as_string(self.connection)]).fetchall())
        names = column_names(list(is_array), known)
        check_distinct(names, known, table.title)
        values: dict[str, sql.Composable] = {
            name: sql.SQL(_LIST if is_array[column] else "{}").format(sql.Identifier(column))
            for name, column in zip(names, is_array, strict=True)
            if name in known
        }
        flag = _named(table, table.deleted_column, is_array) if table.deleted_column else sql.NULL
        deleted = "coalesce(lower(trim({}::text)) !~ '^(false|f|no|n|0[.]?0*)?$', false)"
        values[DELETED] = sql.SQL(deleted).format(flag)

        wanted: sql.Composable = sql.SQL("true")
        if until and table.date_column:
            # A row with no date would otherwise be in no range.
            wanted = sql.SQL("{0} >= {1}::date and {0} < {2}::date or {0} is null").format(
                _named(table, table.date_column, is_array), str(since or "-infinity"), str(until)
            )
        query = sql.SQL("copy (select {} from {} where {}) to stdout (format csv)").format(
            sql.SQL(", ").join(values.values()), relation, wanted
        )
        schema = pa.schema(dict.fromkeys(values, pa.string()))
        with self.connection.cursor().copy(query) as copy:
            rows = pa.concat_tables(_parsed(block, schema) for block in _blocks(copy, table))
        return dict(zip(rows.column_names, rows.columns, strict=True))


def _blocks(copy: psycopg.Copy, table: Table) -> Iterator[bytearray]:
    """Postgres sends each row on its own, so a block has whole rows."""
    # After an empty line, a value's byte order mark is not taken for the block's.
    block = bytearray(b"\n")
    for row in copy:
        if len(row) > MOST_ROW_BYTES:
            raise Refusal(
                f"{table.title} was not imported: a row has over {MOST_ROW_BYTES // 2**20} MB. "
                "Name a view that leaves its long values out."
            )
        block += row
        if len(block) >= BLOCK_BYTES:
            yield block
            block = bytearray(b"\n")
    yield block


def _parsed(text: bytearray, schema: pa.Schema) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=schema.names, block_size=len(text), use_threads=False),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(column_types=schema),
    )


def _named(table: Table, wanted: str, columns: Collection[str]) -> sql.Identifier:
    alike = [column for column in columns if letters(column) == letters(wanted)]
    if wanted not in columns and len(alike) != 1:
        raise Refusal(f"{table.title} has no column {wanted}. Correct source_tables.csv.")
    return sql.Identifier(wanted if wanted in columns else alike[0])


@contextmanager
def connected(source: str) -> Iterator[Database]:
    """All of a source's tables are read as they were at one moment."""
    variable = f"FCG_SOURCE_{source.upper()}_URL"
    # With no address, the driver would try a default database.
    if not (url := os.environ.get(variable, "").strip()):
        raise Refusal(
            f"{source} was not imported: {variable} is not set. Set it to postgresql://user@host/database."
        )
    try:
        connection = psycopg.connect(
            url,
            connect_timeout=CONNECT_SECONDS,
            client_encoding="utf8",
            fallback_application_name="fincrime-graph",
            # A network that falls silent ends the run in about a minute.
            keepalives_idle=30,
            keepalives_interval=10,
            keepalives_count=3,
        )
    except (psycopg.Error, ValueError) as error:
        raise Refusal(f"{source} was not imported: {_why(error)}. Check {variable}.") from None
    with closing(connection):
        connection.read_only = True
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        yield Database(connection)


def _why(error: Exception) -> str:
    if not isinstance(error, psycopg.OperationalError):
        return "its address is not a Postgres URL"
    if "password" in str(error) or "authentication" in str(error):
        return "the database refused the user or the password"
    return "its database cannot be reached, or does not exist"
