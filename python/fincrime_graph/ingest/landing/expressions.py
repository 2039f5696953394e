"""The SQL expressions of source_columns.csv: one value from one row, and nothing else."""

from functools import cache

import duckdb
import pyarrow as pa

from fincrime_graph.errors import Refusal

PROVENANCE = ("source_file", "source_line")
# These would give the same file other values on another day or machine.
_UNREPEATABLE = {"now", "today", "hash", "random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "version"}
_UNREPEATABLE_PREFIXES = ("current_", "get_current", "localtime", "transaction_", "getenv", "getvariable")


@cache
def columns_read(expression: str) -> tuple[str, ...]:
    """The names of the columns that the expression reads. Refuses anything but a scalar expression."""
    import sqlglot
    from sqlglot import exp

    try:
        [tree] = sqlglot.parse(expression, dialect="duckdb")
    except (sqlglot.errors.SqlglotError, ValueError):
        raise Refusal("is not one SQL expression") from None
    not_scalar = (
        exp.Query,
        exp.Table,
        exp.AggFunc,
        exp.Window,
        exp.Star,
        exp.Columns,
        exp.Explode,
        exp.Unnest,
    )
    if not isinstance(tree, exp.Condition) or tree.find(*not_scalar, exp.Placeholder):
        raise Refusal("must give one value from one row: no subquery, aggregate or window")
    for function in tree.find_all(exp.Func):
        name = function.sql("duckdb").partition("(")[0].strip('"').lower()
        if name in _UNREPEATABLE or name.startswith((*_UNREPEATABLE_PREFIXES, "read_")):
            raise Refusal(f"may depend on the row alone, so it cannot call {name}")
    return tuple(sorted({column.name.lower() for column in tree.find_all(exp.Column)}))


def evaluate(
    expression: str, rows: pa.Table, con: duckdb.DuckDBPyConnection
) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """The expression's values, and for each row whether it failed."""
    # The list tells a failure, which try() makes null, from a null value.
    query = f"select result[1], result is null from (select try([({expression}\n)]) as result from rows)"
    try:
        result = con.from_arrow(rows).query("rows", query).to_arrow_table()
    except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
        # These are raised before any row is read, so they quote none.
        raise Refusal(f"cannot be run: {str(error).splitlines()[0]}") from None
    except duckdb.Error as error:
        raise Refusal(f"cannot be run: {type(error).__name__}") from None
    return result.column(0), result.column(1)


def sandbox() -> duckdb.DuckDBPyConnection:
    """A connection that reaches no file and no table, and keeps rows in their order."""
    con = duckdb.connect(config={"autoload_known_extensions": False})
    # It would otherwise spill into the working directory, unencrypted.
    con.execute("set temp_directory = ''; set enable_external_access = false; set timezone = 'UTC'")
    return con
