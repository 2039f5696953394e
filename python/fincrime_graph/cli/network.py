"""`fcg path` and `fcg metrics`."""

import sys
from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import AsOf, Output, Reader
from fincrime_graph.errors import Refusal

# A path through a node with more neighbours than this gets a warning.
HUB = 200

NodeType = Annotated[str | None, typer.Option(metavar="TYPE", help="Where several nodes have the key.")]


def path(
    start: Annotated[str, typer.Argument(metavar="KEY", help="A node's key, such as bank:C001.")],
    end: Annotated[
        str | None, typer.Argument(metavar="[KEY]", help="Without it, the nearest listed party.")
    ] = None,
    max_hops: Annotated[int, typer.Option(metavar="N")] = 6,
    edge_type: Annotated[list[str] | None, typer.Option(metavar="TYPE", help="Follow these alone.")] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The lists' categories. Without it, watch lists and not leaks."),
    ] = None,
    max_degree: Annotated[
        int | None, typer.Option(metavar="N", min=2, help="Go round nodes with more neighbours.")
    ] = None,
    avoid: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Go round this node.")] = None,
    from_type: NodeType = None,
    to_type: NodeType = None,
    as_of: AsOf = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show the shortest path from a node to a listed party, or to another node."""
    from fincrime_graph.explore.network.keyed import keyed_path
    from fincrime_graph.privacy.access import reading

    if (category and end is not None) or (to_type and end is None):
        raise Refusal("--category is for a path to a listed party, and --to-type for one to a second key.")
    about = " ".join(filter(None, [start, end, *(avoid or [])]))
    with reading(places.warehouse(), user, "path", about, as_of, None) as read:
        steps = keyed_path(
            read.session,
            start,
            end,
            max_hops=max_hops,
            edge_types=edge_type or (),
            categories=category or (),
            max_degree=max_degree,
            avoid=avoid or (),
            from_type=from_type,
            to_type=to_type,
        )
        if steps or format != Format.table:
            read.entry.rows = PRINTERS[format](read.con.from_arrow(steps))
    if not steps:
        print(f"There is no such path of up to {max_hops} hops.", file=sys.stderr)
    elif (most := max(degree or 0 for degree in steps["degree"].to_pylist())) > HUB and max_degree is None:
        print(
            f"This passes a node with {most:,} neighbours, so it may mean little. --max-degree {HUB} goes round.",
            file=sys.stderr,
        )


def metrics(
    by: Annotated[str, typer.Option(metavar="COLUMN", help="Highest first.")] = "pagerank",
    top: Annotated[int, typer.Option(metavar="N", min=0, max=10**9, help="0 gives every node.")] = 20,
    node_type: Annotated[str | None, typer.Option(metavar="TYPE", help="Show these alone.")] = None,
    as_of: AsOf = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Compute degree, PageRank, components and communities now, on the graph that a user sees on a date."""
    from fincrime_graph.explore.cypher.schema import labels
    from fincrime_graph.explore.network.memory import TABLES
    from fincrime_graph.explore.network.metrics import measured
    from fincrime_graph.explore.network.tables import COLUMNS
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.sql import literal, registered

    if by not in COLUMNS:
        raise Refusal(f"--by takes one of: {', '.join(COLUMNS)}.")
    with reading(places.warehouse(), user, "metrics", as_of=as_of, tables=TABLES) as read:
        if node_type not in (None, *(known := labels(read.session, "node"))):
            raise Refusal(f"--node-type takes one of: {', '.join(known)}.")
        rows = f"""
            select node_type, record_key, label, {", ".join(COLUMNS)}
            from graph.nodes inner join _measured using (node_id, node_type)
            where node_type = coalesce({literal(node_type)}, node_type)
            order by {by} desc, node_id limit {literal(top or None)}"""
        with registered(read.con, _measured=measured(read.con)):
            read.entry.rows = PRINTERS[format](read.con.sql(rows))
