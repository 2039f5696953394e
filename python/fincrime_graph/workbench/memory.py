"""How much memory the server may still take. Running out would end it for every user."""

import gc

import duckdb
import psutil
import pyarrow as pa

# Of its limit, DuckDB takes this much by default.
_DUCKDB_SHARE = 0.8


def limit() -> float:
    """The machine's, or a container's, of which DuckDB knows."""
    with duckdb.connect() as con:
        ((size,),) = con.execute("select parse_formatted_bytes(current_setting('memory_limit'))").fetchall()
    return float(size / _DUCKDB_SHARE)


def used() -> int:
    return int(psutil.Process().memory_info().rss)


def free() -> float:
    return float(min(psutil.virtual_memory().available, limit() - used()))


def release() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
