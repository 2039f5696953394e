"""What every list reader returns: rows in the columns of `list_entries` or `list_details`."""

from collections.abc import Iterable, Mapping
from itertools import islice

import pyarrow as pa

from fincrime_graph.ingest.landing.delimited import Rows

Record = Mapping[str, object]

_LISTS = dict.fromkeys(
    ["aliases", "weak_aliases", "birth_dates", "identifiers", "countries", "addresses"], pa.list_(pa.string())
)
_SHARED = {"entry_id": pa.string(), "remarks": pa.string()} | _LISTS
ENTRIES = pa.schema(
    _SHARED | dict.fromkeys(["kind", "name", "note"], pa.string()) | {"programs": pa.list_(pa.string())}
)
DETAILS = pa.schema(_SHARED | {"detail_id": pa.string()})

_BATCH_ROWS = 50_000


def as_rows(records: Iterable[Record], schema: pa.Schema) -> Rows:
    """Each record has its `line`, and those columns for which it has a value."""
    numbered, rest = schema.append(pa.field("line", pa.int64())), iter(records)
    batches = []
    while batch := list(islice(rest, _BATCH_ROWS)):
        batches.append(pa.RecordBatch.from_pylist(batch, numbered))
    table = pa.Table.from_batches(batches, numbered)
    return Rows({name: table[name] for name in schema.names}, table["line"])


def one_line(parts: Iterable[str | None]) -> str:
    return ", ".join(filter(None, parts))
