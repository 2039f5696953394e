"""`fcg explain`."""

from typing import Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.cli.formats import print_table
from fincrime_graph.cli.options import Reader


def explain(
    one: Annotated[str, typer.Argument(metavar="KEY", help="A record key, such as bank:C001.")],
    other: Annotated[str, typer.Argument(metavar="KEY", help="Another.")],
    user: Reader = None,
) -> None:
    """Show why two records matched, or why they did not."""
    import pyarrow as pa
    from rich.console import Console

    from fincrime_graph.privacy.access import reading
    from fincrime_graph.resolve.resolution.explain import PUBLISHED, explain, explain_published

    one, other = one.strip(), other.strip()
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    with reading(places.warehouse(), user, "explain", f"{one} {other}", tables=None) as read:
        read.session.show(PUBLISHED if read.session.is_restricted else "")
        con = read.con
        sections = (explain_published if read.session.is_restricted else explain)(con, one, other)
        read.entry.rows = sum(len(section.rows) for section in sections)
        progress.end()
        for section in sections:
            console.print(section.title, style="bold")
            for line in section.lines:
                # A line can hold a key, and a key can hold anything.
                console.print("  " + "".join(c if c.isprintable() else "\ufffd" for c in line))
            if section.rows:
                print_table(con.from_arrow(pa.Table.from_pylist(section.rows)))
            else:
                console.print()
