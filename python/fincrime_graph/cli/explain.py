"""`fcg explain`."""

import pyarrow as pa
from rich.console import Console

from fincrime_graph import places
from fincrime_graph.cli.formats import print_table
from fincrime_graph.resolution.explain import explain
from fincrime_graph.warehouse.reader import connect


def print_explanation(one: str, other: str) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with connect(places.warehouse()) as con:
        for section in explain(con, one.strip(), other.strip()):
            console.print(section.title, style="bold")
            for line in section.lines:
                # A line can hold a key, and a key can hold anything.
                console.print("  " + "".join(c if c.isprintable() else "\ufffd" for c in line))
            if section.rows:
                print_table(con.from_arrow(pa.Table.from_pylist(section.rows)))
            else:
                console.print()
