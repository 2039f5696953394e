"""Finds the rows of an extract that share a key."""

import duckdb
import numpy as np
import pyarrow as pa

from fincrime_graph.sql import identifiers


def numbered(rows: pa.Table) -> pa.Table:
    return rows.append_column("_row", pa.array(np.arange(len(rows), dtype=np.int64)))


def without(rows: pa.Table, positions: pa.ChunkedArray) -> pa.Table:
    if not len(positions):
        return rows
    is_kept = np.ones(len(rows), bool)
    is_kept[positions.to_numpy()] = False
    return rows.filter(is_kept)


def suspects(rows: pa.Table, key: list[str], con: duckdb.DuckDBPyConnection) -> pa.Table:
    """With its position as `_row`, each row whose key may be another's too. Sorts eight bytes a row."""
    hashes = (
        con.from_arrow(rows.select(key)).select(f"hash({identifiers(key)})").to_arrow_table()[0].to_numpy()
    )
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return numbered(rows.slice(0, 0))
    return numbered(rows).filter(np.isin(hashes, repeated))


def repeats(rows: pa.Table, key: list[str], con: duckdb.DuckDBPyConnection) -> pa.Table:
    """The rows that share a key, in file order.

    `is_copy` marks a row whose values all equal an earlier row's. `is_conflict` marks every row of a key that
    has different values, and `is_least` those whose values sort first. `other_file` and `other_line` name
    the row that it copies or, failing that, one that it conflicts with.
    """
    values = identifiers(name for name in rows.column_names if name not in ("source_file", "source_line"))
    query = f"""
        with ranked as (
            select
                *,
                dense_rank() over (partition by {identifiers(key)} order by {values}) as _version,
                first({{file: source_file, line: source_line}}) over copies as _original,
                row_number() over copies > 1 as is_copy
            from suspects
            window copies as (partition by {values} order by _row)
        ), compared as (
            select
                *,
                max(_version) over same_key > 1 as is_conflict,
                _version = 1 as is_least,
                case
                    when is_copy then _original
                    when _version = 1 then arg_max(_original, _version) over same_key
                    else arg_min(_original, _version) over same_key
                end as _other
            from ranked
            window same_key as (partition by {identifiers(key)})
        )
        select * exclude (_version, _original, _other), _other.file as other_file, _other.line as other_line
        from compared
        where is_copy or is_conflict
        order by _row"""
    return con.from_arrow(suspects(rows, key, con)).query("suspects", query).to_arrow_table()
