"""The checks of the source seeds that need Python. The others are the model `sources_checked`."""

import io
from collections.abc import Iterator

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.landing.config import read_seed
from fincrime_graph.landing.dates import is_format
from fincrime_graph.landing.expressions import columns_read


def seed_problems(con: duckdb.DuckDBPyConnection) -> Iterator[str]:
    for row in read_seed(con, "date_formats"):
        if not is_format(row["format"].upper()):
            yield f"date_formats.csv line {row['line']}: write one each of YYYY, M (or MON) and D."
    for row in read_seed(con, "source_files"):
        try:
            io.TextIOWrapper(io.BytesIO(), row["encoding"])
        except LookupError:
            yield f"source_files.csv line {row['line']}: unknown encoding. Use one such as utf-8 or cp1252."
    for row in read_seed(con, "source_columns"):
        try:
            if row["expression"]:
                columns_read(row["expression"])
        except Refusal as problem:
            yield f"source_columns.csv line {row['line']}: the expression {problem}."
