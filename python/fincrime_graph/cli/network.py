"""`fcg path` and `fcg metrics`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Reader
from fincrime_graph.dates import business_date
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    import pyarrow as pa

    from fincrime_graph.network import Step
    from fincrime_graph.network.scanned import Scanned
    from fincrime_graph.network.search import Ids

# A path through a node with more neighbours than this gets a warning.
HUB = 200

AsOf = Annotated[str | None, typer.Option(metavar="DATE", help="Read as of this business date.")]
Printed = Annotated[Format, typer.Option(case_sensitive=False)]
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
    format: Printed = Format.table,
    user: Reader = None,
) -> None:
    """Show the shortest path from a node to a listed party, or to another node."""
    from fincrime_graph.access import reading
    from fincrime_graph.network import lists
    from fincrime_graph.network.scanned import Scanned

    if (category and end is not None) or (to_type and end is None):
        raise Refusal("--category is for a path to a listed party, and --to-type for one to a second key.")
    about = " ".join(filter(None, [start, end, *(avoid or [])]))
    with reading(
        places.warehouse(), user, "path", about, business_date(as_of) if as_of else None, None
    ) as read:
        graph = Scanned(read.session)
        source = graph.find(start.strip(), from_type).node_id
        targets: Ids
        if end is not None:
            targets = [graph.find(end.strip(), to_type).node_id]
        elif not len(targets := lists.chosen(lists.read_listed(read.con), category)):
            kind = " of that category" if category else ""
            raise Refusal(
                f"No enabled list{kind} has entries. Land one and run a date: see docs/screening.md."
            )
        avoided = [node.node_id for key in avoid or [] for node in graph.with_key(key.strip())]
        steps = graph.path([source], targets, max_hops, edge_type, max_degree, avoided)
        if steps or format != Format.table:
            read.entry.rows = PRINTERS[format](read.con.from_arrow(_rows(graph, steps)))
    if not steps:
        print(f"There is no such path of up to {max_hops} hops.", file=sys.stderr)
    elif (most := max(step.degree or 0 for step in steps)) > HUB and max_degree is None:
        print(
            f"This passes a node with {most:,} neighbours, so it may mean little. --max-degree {HUB} goes round.",
            file=sys.stderr,
        )


def metrics(
    by: Annotated[str, typer.Option(metavar="COLUMN", help="Highest first.")] = "pagerank",
    top: Annotated[int, typer.Option(metavar="N", min=0, max=10**9, help="0 gives every node.")] = 20,
    node_type: Annotated[str | None, typer.Option(metavar="TYPE", help="Show these alone.")] = None,
    as_of: AsOf = None,
    format: Printed = Format.table,
    user: Reader = None,
) -> None:
    """Compute degree, PageRank, components and communities now, on the graph that a user sees on a date."""
    from fincrime_graph.access import reading
    from fincrime_graph.network import TABLES
    from fincrime_graph.network.metrics import measured
    from fincrime_graph.network.tables import COLUMNS
    from fincrime_graph.sql import literal, registered

    if by not in COLUMNS:
        raise Refusal(f"--by takes one of: {', '.join(COLUMNS)}.")
    day = business_date(as_of) if as_of else None
    with (
        reading(places.warehouse(), user, "metrics", as_of=day, tables=TABLES) as read,
        registered(read.con, _measured=measured(read.con)),
    ):
        rows = f"""
            select node_type, record_key, label, {", ".join(COLUMNS)}
            from graph.nodes inner join _measured using (node_id, node_type)
            where node_type = coalesce({literal(node_type)}, node_type)
            order by {by} desc, node_id limit {literal(top or None)}"""
        read.entry.rows = PRINTERS[format](read.con.sql(rows))


def _rows(graph: "Scanned", steps: list["Step"]) -> "pa.Table":
    import pyarrow as pa

    text, number = pa.string(), pa.int64()
    columns = {"hop": number, "edge_type": text, "direction": text, "edges": number, "detail": text}
    columns |= {"node_type": text, "record_key": text, "label": text, "degree": number}
    rows = [
        vars(step.node)
        | vars(step)
        | {
            "hop": hop,
            "edges": step.edges or None,
            "detail": graph.detail(steps[hop - 1].node, step) if hop else None,
        }
        for hop, step in enumerate(steps)
    ]
    return pa.Table.from_pylist(rows, pa.schema(columns))
