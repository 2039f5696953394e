"""OFAC's legacy CSV files, which have no header and write an empty field as -0-."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from fincrime_graph.ingest.landing.delimited import Rows, read_headerless
from fincrime_graph.ingest.landing.header import Headerless
from fincrime_graph.ingest.lists.records import DETAILS, ENTRIES, Record, as_rows, one_line

_ROW = r'^ *"?\d+"? *[,;\t|]|-0-'
_KINDS = {"": "organisation", "entity": "organisation", "individual": "person"}

Fields = dict[str, str]


@dataclass(frozen=True)
class Layout:
    """One of the files: its fields after the entry's number, and what a row says."""

    fields: str
    schema: pa.Schema
    record: Callable[[Fields], Record]

    def __call__(self, path: Path, where: str, encoding: str) -> Rows:
        names = ["number", *self.fields.split()]
        # Remarks are cut at 1,000 characters, so a space at either side of the cut matters.
        rows = read_headerless(path, Headerless(names, _ROW, untrimmed=["remarks"]), where, encoding)
        records = []
        for row in pa.table(rows.columns | {"line": rows.lines}).to_pylist():
            fields = {name: "" if (row[name] or "-0-").strip() == "-0-" else row[name] for name in names}
            entry_id = fields["number"] if re.fullmatch("[0-9]+", fields["number"]) else None
            records.append({"line": row["line"], "entry_id": entry_id, **self.record(fields)})
        return replace(rows, columns=as_rows(records, self.schema).columns)


def _entry(row: Fields) -> Record:
    kind = row["type"].lower()
    return {
        "kind": _KINDS.get(kind, kind),
        "name": row["name"] or None,
        "programs": re.split(r"\] \[", row["programs"].strip("[]")),
        "identifiers": [row["call_sign"]],
        "countries": [row["flag"]],
        "remarks": row["remarks"] or None,
        "note": row["title"] or None,
    }


def _alias(row: Fields) -> Record:
    return {"detail_id": f"alias {row['id']}", "aliases": [row["name"]]}


def _address(row: Fields) -> Record:
    place = one_line([row["street"], row["city"]])
    return {
        "detail_id": f"address {row['id']}",
        "addresses": [place and one_line([place, row["country"]])],
        "countries": [row["country"]],
    }


def _comment(row: Fields) -> Record:
    return {"detail_id": "remarks", "remarks": row["remarks"] or None}


read_sdn = Layout(
    "name type programs title call_sign vessel_type tonnage gross_tonnage flag owner remarks", ENTRIES, _entry
)
read_alt = Layout("id type name remarks", DETAILS, _alias)
read_add = Layout("id street city country remarks", DETAILS, _address)
read_comments = Layout("remarks", DETAILS, _comment)
