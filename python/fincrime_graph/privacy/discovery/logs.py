"""Takes the findings of another scanner from its log, through scanner_columns.csv."""

from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.delimited import read_delimited
from fincrime_graph.ingest.landing.header import letters, snake_case
from fincrime_graph.privacy.discovery.names import spellings
from fincrime_graph.sql import literal, registered

_NEEDED = ("file", "data_class", "value")
_OPTIONAL = ("position", "line", "file_type", "bytes", "owner", "modified_at")
_TABULAR = r"\.(csv|tsv|xls.?|ods|(nd)?jsonl?|xml|parquet|sql)(\.gz)?$"


class Logs:
    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self._con = con
        self._columns: dict[str, dict[str, str]] = defaultdict(dict)
        mapped = "select log, field, column_name from config.scanner_columns order by line"
        for log, field, column in con.execute(mapped).fetchall():
            self._columns[log][field] = column
        refuse_all(
            [
                f"scanner_columns.csv maps no column of {log} to {field}. Add that row."
                for log, columns in self._columns.items()
                for field in _NEEDED
                if field not in columns
            ]
        )
        classes = con.execute(
            "select data_class, also_called, compared_with from config.data_classes"
        ).fetchall()
        self._classes = {
            letters(name): data_class
            for data_class, others, _ in classes
            for name in [data_class, *(others or "").split("|")]
        }
        self._name_classes = {data_class for data_class, _, kind in classes if kind == "name"}

    def mapping(self, path: Path) -> dict[str, str] | None:
        """The log's columns, if the file is one."""
        name = path.name.lower().removesuffix(".gz")
        fitting = (columns for log, columns in self._columns.items() if fnmatchcase(name, log.lower()))
        return next(fitting, None) if not path.is_symlink() and path.is_file() else None

    def read(self, path: Path, columns: dict[str, str]) -> tuple[pa.Table, list[str]]:
        """The log's findings, and what was wrong with it. Refuses a log of which nothing can be used."""
        rows = read_delimited(path, list(columns.values()), "the log")
        if absent := [columns[field] for field in _NEEDED if columns[field] not in rows.columns]:
            raise Refusal(f"the log has no column {', '.join(absent)}; correct it or scanner_columns.csv")
        empty = pa.chunked_array([pa.nulls(len(rows.lines), pa.string())])
        fields = {field: rows.columns.get(columns.get(field, ""), empty) for field in _NEEDED + _OPTIONAL}
        fields["modified_at"], problems = self._times(fields["modified_at"])
        classes = [
            name and self._classes.get(letters(name), snake_case(name))
            for name in fields["data_class"].to_pylist()
        ]
        spelled = [
            spellings(" ".join(reversed(value.split(",", 1))))[0]
            if value and name in self._name_classes
            else value
            for name, value in zip(classes, fields["value"].to_pylist(), strict=True)
        ]
        fields |= {"data_class": pa.array(classes, pa.string()), "spelling": pa.array(spelled, pa.string())}
        logged = pa.table(fields | {"finding": rows.lines})
        is_whole = pc.invert(pc.is_in(rows.lines, pa.array(rows.misfits, pa.int64())))
        with registered(self._con, logged=logged.filter(is_whole)):
            # The log does not say where paragraphs end, so they all have the number 0.
            found = self._con.sql(f"""
                select * replace (
                    try_cast({_whole("line")} as integer) as line, try_cast({_whole("bytes")} as bigint) as bytes,
                    coalesce(position, 'line ' || line) as position
                ),
                    regexp_matches(file, {literal(_TABULAR)}, 'i') as is_row,
                    coalesce(if(is_row, try_cast({_whole("line")} as integer), null), 0) as block
                from logged where {" and ".join(f"{field} is not null" for field in _NEEDED)}
            """).to_arrow_table()
        if left_out := len(logged) - len(found):
            problems.append(
                f"{left_out:,} rows of the log lack a file, class or value, or have the wrong width"
            )
        return found, problems

    def _times(self, text: pa.ChunkedArray) -> tuple[pa.ChunkedArray, list[str]]:
        formats = [each for (each,) in self._con.execute("select format from config.date_formats").fetchall()]
        try:
            times = DateReader(formats, set()).times(text, "UTC", self._con)
        except Refusal:
            times = pa.chunked_array([pa.nulls(len(text), pa.timestamp("us"))])
        lost = times.null_count - text.null_count
        return times, [
            f"{lost:,} dates of the log are ambiguous or no dates; write YYYY-MM-DD"
        ] if lost else []


def _whole(column: str) -> str:
    """SQL for a whole number without the marks between its thousands."""
    return rf"if(regexp_full_match({column}, '\d+(\D\d{{3}})+'), regexp_replace({column}, '\D', '', 'g'), {column})"
