"""`fcg cypher`."""

from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import Format, print_arrow
from fincrime_graph.cli.options import AsOf, Output, Reader
from fincrime_graph.explore.cypher import TIMEOUT


def cypher(
    query: Annotated[str, typer.Argument(help="Such as: MATCH (c:customer) RETURN c.label LIMIT 10")],
    as_of: AsOf = None,
    format: Output = Format.table,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Give up after this long.")] = TIMEOUT,
    user: Reader = None,
) -> None:
    """Read the graph with Cypher."""
    from fincrime_graph.explore.cypher.query import cypher

    print_arrow(cypher(places.warehouse(), user, query, {}, as_of, timeout), format)
