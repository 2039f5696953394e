"""Packs the demo that an earlier release has run in the current folder, with what that release reads from it."""

import hashlib
import json
import sys
import tarfile
from datetime import date
from pathlib import Path

DAYS = [date(2024, 1, day) for day in (1, 2, 3)]


def summary(con, table, columns):
    """The number of rows and their digest."""
    listed = ", ".join(f'"{column}"' for column in columns)
    rows = con.execute(f"select json_array({listed})::varchar from {table} order by all").fetchall()
    return [len(rows), hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]]


def main(archive):
    from fincrime_graph.warehouse.reader import connect

    from fincrime_graph.synthetic import Bank

    read = {}
    for day in DAYS:
        with connect(Path("warehouse").resolve(), day) as con:
            views = """select '"' || schema_name || '"."' || table_name || '"', list(column_name order by column_index)
                from duckdb_columns() where not internal group by all order by all"""
            read[str(day)] = {
                table: [columns, summary(con, table, columns)]
                for table, columns in con.execute(views).fetchall()
            }
    Path("read.json").write_text(json.dumps(read))
    Bank(40).land(Path("next"), 3)
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for name, packed in {"warehouse": "warehouse", "next": "landing", "read.json": "read.json"}.items():
            tar.add(
                name, packed, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


if __name__ == "__main__":
    main(sys.argv[1])
