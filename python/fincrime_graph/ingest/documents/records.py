"""Maps kept documents to rows of the input tables, which are then typed and checked as a file's are."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.ingest.documents.envelope import party_of
from fincrime_graph.ingest.documents.paths import NOTHING, Path, Paths
from fincrime_graph.ingest.documents.trees import Node
from fincrime_graph.ingest.landing.config import Extract
from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.landing.expressions import PROVENANCE
from fincrime_graph.ingest.landing.mapping import Mapped, map_rows

Row = dict[str, str | None]


def map_documents(
    documents: pa.Table,
    paths: Paths,
    extracts: Mapping[str, Extract],
    settled: Mapping[str, defaultdict[str, set[str]]],
    con: duckdb.DuckDBPyConnection,
) -> dict[str, Mapped]:
    """By input table. Each row has its `document_id`, and `_row` for its order.

    A document whose party is rejected gives no other rows. `settled` is by input table too.
    """
    mapped: dict[str, Mapped] = {}
    for table, cells in _cells(documents, paths).items():
        origin = documents.select(["document_id", *PROVENANCE]).take(cells["_document"])
        cells = cells.drop_columns("_document")
        if parties := mapped.get("customers"):
            party = pc.index_in(origin["document_id"], parties.good["document_id"])
            cells = cells.append_column("customer_id", parties.good["customer_id"].take(party))
            cells, origin = cells.filter(pc.is_valid(party)), origin.filter(pc.is_valid(party))
        extract, numbers = extracts[table], pa.chunked_array([range(len(cells))], pa.int64())
        rows = Rows({name: cells[name] for name in cells.column_names}, numbers, origin=origin)
        # Being in a document makes nobody a customer of the bank.
        columns = [
            replace(c, default_value="false") if c.name == "is_customer" else c for c in extract.columns
        ]
        found = map_rows(rows, f"{extract.source}.{table}", extract, columns, settled[table], con)
        mapped[table] = replace(
            found,
            good=_located(found.good, "source_line", origin),
            rejected=_located(found.rejected, "source_line", origin),
            ignored=_located(found.ignored, "line", origin),
        )
    return mapped


def _located(rows: pa.Table, number: str, origin: pa.Table) -> pa.Table:
    """Documents can share a line, so the mapper was given each row's number in its place."""
    located = origin.take(rows[number]).append_column("_row", rows[number])
    own = {name: rows[name] for name in rows.column_names if name not in (number, *PROVENANCE)}
    return pa.table(own | {name: located[name] for name in located.column_names})


def _cells(documents: pa.Table, paths: Paths) -> dict[str, pa.Table]:
    names = {
        "customers": [*paths["customers"]],
        "customer_details": ["kind", "value"],
        "consents": [name for name in {**paths["consents"], "ts": None} if name != "each"],
    }
    schemas = {
        table: pa.schema(dict.fromkeys(columns, pa.string()) | {"_document": pa.int64()})
        for table, columns in names.items()
    }
    tables, number = {table: [schema.empty_table()] for table, schema in schemas.items()}, 0
    for batch in documents.select(["content", "party_offset", "folder_date"]).to_batches(10_000):
        rows = defaultdict(list)
        for content, offset, folder_date in zip(*batch.to_pydict().values(), strict=True):
            for table, row in _rows(party_of(content, offset), paths, str(folder_date)):
                rows[table].append({**row, "_document": number})
            number += 1
        for table, found in rows.items():
            tables[table].append(pa.Table.from_pylist(found, schemas[table]))
    return {table: pa.concat_tables(parts) for table, parts in tables.items()}


def _rows(party: Node, paths: Paths, folder_date: str) -> Iterator[tuple[str, Row]]:
    found = {name: next(path.values(party), (None, None)) for name, path in paths["customers"].items()}
    customer = {name: text for name, (_, text) in found.items()}
    yield "customers", customer

    taken = {node for node, _ in found.values()}
    for kind, path in paths["customer_details"].items():
        for value in dict.fromkeys(text for node, text in path.values(party) if node not in taken):
            yield "customer_details", {"kind": kind, "value": value}

    columns = dict(paths["consents"])
    matches = set(columns.pop("each", NOTHING).elements(party))
    for node in _consents(party, matches, columns.get("granted", NOTHING)) if matches else []:
        row = {name: path.value(node) for name, path in columns.items()}
        yield "consents", row | {"ts": row.get("ts") or customer.get("updated_at") or folder_date}


def _consents(node: Node, matches: set[Node], granted: Path) -> list[Node]:
    """A match that says neither yes nor no only holds others or, if there are none in it, will be rejected."""
    if node in matches and granted.value(node):
        return [node]
    children = cast(list[Node], list(node))
    inner = [consent for child in children for consent in _consents(child, matches, granted)]
    return inner or ([node] if node in matches and not matches.issuperset(children) else [])
