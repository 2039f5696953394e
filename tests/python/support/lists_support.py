"""Small lists of invented parties, written as their publishers write them."""

import json
from datetime import date

from fincrime_graph.ingest.lists.entries import assemble


def ofac(*rows, width=12):
    """Rows are dictionaries from a field's position to its value."""
    lines = (
        ",".join([str(row[0]), *(f'"{row[i]}"' if i in row else "-0- " for i in range(1, width))])
        for row in rows
    )
    return "".join(f"{line}\r\n" for line in lines) + "\x1a"


def sdn(*people):
    """Each is a number, a name and, optionally, remarks."""
    return ofac(*({2: "individual", 3: "SDGT"} | dict(zip((0, 1, 11), person)) for person in people))  # noqa: B905


def un(*parties):
    return f"<?xml version='1.0'?>\n<CONSOLIDATED_LIST><LIST>\n{chr(10).join(parties)}\n</LIST></CONSOLIDATED_LIST>"


def ftm(id, schema, target=False, **properties):
    return json.dumps({"id": id, "schema": schema, "properties": properties, "target": target}) + "\n"


def entries(bank):
    """By key, each entry as the graph gets it. Warnings join the bank's notices."""
    rows = assemble(bank.con, "staging.list_entries", "staging.list_details", bank.notices.append)
    return {row["record_key"]: row for row in rows.to_arrow_table().to_pylist()}


def period(first, last=None):
    return {"first": date.fromisoformat(first), "last": date.fromisoformat(last or first)}
