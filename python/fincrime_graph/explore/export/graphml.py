"""One GraphML file."""

from dataclasses import replace
from pathlib import Path
from xml.sax.saxutils import quoteattr

from fincrime_graph.explore.export.files import write_texts
from fincrime_graph.explore.export.graph import CHANGE, Graph, Part
from fincrime_graph.explore.export.values import EXACT, Value, scalar, with_exact
from fincrime_graph.graph.types import ENDS
from fincrime_graph.sql import literal

_TYPES = ("boolean", "long", "double")
# XML 1.0 has no way to write these, and a parser turns a bare carriage return into a line feed.
_FORBIDDEN = r"\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}"
_ESCAPES = {"'&'": "&amp;", "'<'": "&lt;", "'>'": "&gt;", "chr(13)": "&#13;"}
_OPENING = {
    "node": """'<node id="', node_id, '">'""",
    "edge": """'<edge id="', edge_id, '" source="', source_node_id, '" target="', target_node_id, '">'""",
}


def write(graph: Graph, folder: Path) -> dict[str, int]:
    values = {part.name: _values(part, graph.is_delta) for part in graph.written}
    declared = dict.fromkeys(_key(part, each) for part in graph.written for each in values[part.name])
    keys = {key: f"d{number}" for number, key in enumerate(declared)}
    counts = {}
    with (folder / ("delta.graphml" if graph.is_delta else "graph.graphml")).open("wb") as file:
        file.write(_head(keys).encode())
        if graph.is_delta and (ends := _unchanged_ends(graph)):
            write_texts(graph.con, ends, [_OPENING["node"], literal("</node>\n")], file)
        for part in graph.writing():
            data = [
                f"""'<data key="{keys[_key(part, each)]}">' || {each.text} || '</data>'"""
                for each in values[part.name]
            ]
            pieces = [_OPENING[part.element], *data, literal(f"</{part.element}>\n")]
            counts[part.name] = write_texts(graph.con, part.rows, pieces, file)
        file.write(b"</graph>\n</graphml>\n")
    return counts


def _key(part: Part, value: Value) -> tuple[str, str, str]:
    return part.element, value.name, value.kind if value.kind in _TYPES else "string"


def _head(keys: dict[tuple[str, str, str], str]) -> str:
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id="{key}" for="{element}" attr.name={quoteattr(name)} attr.type="{kind}"/>'
            for (element, name, kind), key in keys.items()
        ),
        '<graph edgedefault="directed">\n',
    ]
    return "\n".join(lines)


def _values(part: Part, is_delta: bool) -> list[Value]:
    values = [scalar(name, kind) for name, kind in part.properties.items()]
    values = with_exact(
        each.or_inexact(f"regexp_matches({each.text}, '[{_FORBIDDEN}]')") if each.kind == "string" else each
        for each in values
    )
    own = [
        Value(f"{part.element}_type", "string", literal(part.name)),
        *[Value(CHANGE, "string", CHANGE)] * is_delta,
    ]
    return own + [replace(each, text=_escaped(each)) if each.kind == "string" else each for each in values]


def _escaped(value: Value) -> str:
    text = value.text
    if value.name == EXACT:
        # JSON has escaped the other forbidden characters.
        text = rf"replace(replace({text}, chr(65534), '\ufffe'), chr(65535), '\uffff')"
    escaped = f"regexp_replace({text}, '[{_FORBIDDEN}]', chr(65533), 'g')"
    for character, entity in _ESCAPES.items():
        escaped = f"replace({escaped}, {character}, '{entity}')"
    if value.name == EXACT:
        return escaped
    return rf"if(regexp_matches({text}, '[&<>\r{_FORBIDDEN}]'), {escaped}, {text})"


def _unchanged_ends(graph: Graph) -> str:
    """An edge must have its ends in the file."""
    ends = [
        f"select {end}_node_id as node_id from ({part.rows})"
        for part in graph.written
        if part.element == "edge"
        for end in ENDS
    ]
    nodes = [f"select node_id from ({part.rows})" for part in graph.written if part.element == "node"]
    return " except ".join([f"(select distinct * from ({' union all '.join(ends)}))", *nodes]) if ends else ""
