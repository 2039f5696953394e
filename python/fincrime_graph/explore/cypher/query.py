"""A user's Cypher: checked, logged, and answered from what they may see."""

from collections.abc import Mapping
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import engine, patterns, tokens
from fincrime_graph.explore.cypher.schema import Schema, labels
from fincrime_graph.explore.cypher.subgraph import Subgraph
from fincrime_graph.extras import missing_extra
from fincrime_graph.privacy.access import Session, reading
from fincrime_graph.privacy.access.reading import logged_text

LONGEST_TIMEOUT = 86_400
# Places in the one graph that was built, which mean nothing outside it.
_INTERNAL = ("_ID", "_SRC", "_DST")


def cypher(
    root: Path,
    user: str | None,
    query: str,
    parameters: Mapping[str, Any],
    as_of: date | None,
    timeout: float,
) -> pa.Table:
    if not find_spec("ladybug"):
        raise missing_extra("Cypher", "cypher")
    if not 0 < timeout <= LONGEST_TIMEOUT:
        raise Refusal(f"Give a timeout above 0 and up to {LONGEST_TIMEOUT:,} seconds.")
    with reading(root, user, "cypher", logged_text(query, parameters), as_of, tables=None) as read:
        rows = answer(read.session, query, parameters, timeout)
        read.entry.rows = len(rows)
    return rows


def answer(session: Session, query: str, parameters: Mapping[str, Any], timeout: float) -> pa.Table:
    """It logs nothing."""
    if not (node_labels := labels(session, "node")):
        raise Refusal("No graph is published yet. Run a business date first.")
    checked = tokens.read(query, [*node_labels, *labels(session, "edge")])
    _check_parameters(checked, parameters)
    reach = patterns.reach(checked, parameters)
    ((memory,),) = session.con.sql("select parse_formatted_bytes(current_setting('memory_limit'))").fetchall()
    limits = engine.Limits(timeout, memory)
    with engine.started(limits) as ladybug:
        try:
            subgraph = Subgraph(session.con, Schema(session, reach), reach, limits)
            rows = ladybug.answer(subgraph.statements(), tokens.written(checked), parameters)
        except duckdb.OutOfMemoryException:
            raise limits.too_large() from None
    return pa.table([_tidied(column.combine_chunks()) for column in rows.columns], names=_names(rows))


def _check_parameters(query: list[tokens.Token], parameters: Mapping[str, Any]) -> None:
    named = {token.text[1:] for token in tokens.walk(query) if token.kind == "parameter"}
    if unpaired := named ^ parameters.keys():
        raise Refusal(f"The parameter ${min(unpaired)} must be both in the query and given a value.")
    for name, value in parameters.items():
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int | float | date | None) for item in items):
            raise Refusal(f"Give ${name} as text, a number, a date, a datetime, or a list of one of these.")
    # Ladybug's Python layer writes the argument of this function into the query, even inside quotes.
    if parameters and "to_json" in tokens.written(query).lower():
        raise Refusal("A query with parameters cannot hold the word to_json. Pass that text as a parameter.")


def _names(rows: pa.Table) -> list[str]:
    names: list[str] = []
    for number, name in enumerate(rows.column_names, 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{number}")
    return names


def _tidied(values: pa.Array) -> pa.Array:
    """Ladybug gives a node or edge every property of every type that it might have had."""
    if pa.types.is_list(values.type):
        offsets = pc.subtract(values.offsets, values.offsets[0])
        items = values.values[values.offsets[0].as_py() : values.offsets[-1].as_py()]
        return pa.ListArray.from_arrays(offsets, _tidied(items), mask=values.is_null())
    if not pa.types.is_struct(values.type):
        return values
    fields = dict(zip(values.type.names, values.flatten(), strict=True))
    if "_LABEL" in fields:
        fields = {
            name: field
            for name, field in fields.items()
            if name == "_LABEL" or (name not in _INTERNAL and field.null_count < len(field))
        }
    return pa.StructArray.from_arrays(
        list(map(_tidied, fields.values())), list(fields), mask=values.is_null()
    )
