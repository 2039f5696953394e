"""`fcg trace` and `fcg sparql`."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import Format, print_arrow
from fincrime_graph.cli.options import AsOf, Output, Reader
from fincrime_graph.errors import Refusal
from fincrime_graph.extras import missing_extra


def trace(
    keys: Annotated[list[str], typer.Argument(metavar="KEY", help="A node's key: bank:C001, entity:12.")],
    type: Annotated[
        str | None, typer.Option(metavar="NAME", help="One node type, or an edge type for the key's edges.")
    ] = None,
    property: Annotated[str | None, typer.Option(metavar="NAME", help="One property.")] = None,
    as_of: AsOf = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Show the file, line and run that each value came from."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.privacy.lineage.trace import Origin, trace, types_of

    keys = _typed(keys)
    with reading(places.warehouse(), user, "trace", " ".join(keys), as_of, tables=None) as read:
        labels = [type.lower()] if type else types_of(read.session, keys)
        origins = [origin for label in labels for origin in trace(read.session, label, keys)]
        origins = [each for each in origins if not property or each.property.lower() == property.lower()]
        if not origins:
            raise Refusal("No value was found. Check the keys, --type and --property.")
        wide = () if format != Format.table else ("file_sha256", "source", "input_table", "loaded_on")
        names = [name for name in Origin._fields if name not in wide]
        read.entry.rows = _print(names, [[getattr(each, name) for name in names] for each in origins], format)


def sparql(
    query: Annotated[str, typer.Argument(help="A SPARQL query, or one of: origins, sharing, consents.")],
    about: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A node's key. Without it, every party record.")
    ] = None,
    edges: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="Add their edges of a type.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=86_400, help="Give up after this long.")
    ] = 60,
    as_of: AsOf = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Query origins, sharing and consent as RDF."""
    if not find_spec("pyoxigraph"):
        raise missing_extra("fcg sparql", "rdf")
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.privacy.lineage.sparql import PARTS, answer, shipped, triples

    keys = _typed(about or [])
    text, parts = (shipped(query), [query]) if query in PARTS else (query, PARTS)
    with reading(places.warehouse(), user, "sparql", "\n".join([query, *keys]), as_of, tables=None) as read:
        read.entry.rows = _print(
            *answer(text, triples(read.session, keys, parts, edges or []), timeout), format
        )


def _typed(keys: list[str]) -> list[str]:
    if not all(key.isprintable() for key in keys):
        raise Refusal("A key holds a character that cannot be printed. Write it as in bank:C001.")
    return [key.strip() for key in keys]


def _print(names: list[str], rows: Sequence[Sequence[object]], format: Format) -> int:
    import pyarrow as pa

    if not names:
        raise Refusal("The query selects no variable. Name one.")
    columns = {name: [row[n] for row in rows] for n, name in enumerate(names)}
    return print_arrow(pa.table(columns), format)
