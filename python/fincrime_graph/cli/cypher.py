"""`fcg cypher`."""

from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Reader
from fincrime_graph.dates import business_date
from fincrime_graph.explore.cypher import TIMEOUT


def cypher(
    query: Annotated[str, typer.Argument(help="Such as: MATCH (c:customer) RETURN c.label LIMIT 10")],
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Read as of this business date.")] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.table,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Give up after this long.")] = TIMEOUT,
    user: Reader = None,
) -> None:
    """Read the graph with Cypher."""
    import duckdb

    from fincrime_graph.explore.cypher.query import cypher

    rows = cypher(places.warehouse(), user, query, {}, business_date(as_of) if as_of else None, timeout)
    with duckdb.connect(config={"temp_directory": ""}) as con:
        PRINTERS[format](con.from_arrow(rows))
