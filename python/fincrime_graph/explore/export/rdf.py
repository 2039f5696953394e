"""Turtle, or a SPARQL update for a delta. Nodes and edges have the names that `fcg sparql` gives them."""

from pathlib import Path

from fincrime_graph.explore.export.files import write_texts
from fincrime_graph.explore.export.graph import CHANGE, Graph, Part
from fincrime_graph.explore.export.values import Value, scalar_or_list, with_exact
from fincrime_graph.graph.types import ENDS
from fincrime_graph.privacy.lineage.terms import BASE, PREFIXES, iri_sql, iri_text
from fincrime_graph.sql import identifier, literal

_PREFIXES = {name: PREFIXES[name] for name in ("rdfs", "xsd", "fcg")} | {
    "type": f"{BASE}type/",
    "p": f"{BASE}property/",
}
_DATATYPES = {"double": "double", "decimal": "decimal", "date": "date", "timestamp": "dateTime"}
_TERMS = {"record_key": "fcg:key", "label": "rdfs:label"}


def write(graph: Graph, folder: Path) -> dict[str, int]:
    con, counts = graph.con, {}
    with (folder / ("delta.ru" if graph.is_delta else "graph.ttl")).open("wb") as file:
        file.write("".join(f"PREFIX {name}: <{iri}>\n" for name, iri in _PREFIXES.items()).encode())
        if not graph.is_delta:
            return {part.name: write_texts(con, part.rows, _triples(part), file) for part in graph.writing()}
        # Inserts are cleared too, so that applying a delta twice does no harm.
        for part in graph.written:
            file.write(b"DELETE { ?element ?property ?value } WHERE { VALUES ?id {\n")
            counts[part.name] = write_texts(con, part.rows, [part.id, "chr(10)"], file)
            file.write(f"}} ?element fcg:{part.element}Id ?id . ?element ?property ?value }} ;\n".encode())
        file.write(b"INSERT DATA {\n")
        for part in graph.writing():
            triples = for_sparql(f"concat({', '.join(_triples(part))})")
            write_texts(con, f"from ({part.rows}) where {CHANGE} <> 'delete'", [triples], file)
        file.write(b"}\n")
    return counts


def for_sparql(turtle: str) -> str:
    r"""SPARQL 1.1 replaces each \uXXXX before it parses, even after an escaped backslash. So that u is escaped too."""
    # JSON has escaped every control character, so this one is free to mark the escaped backslashes.
    marked = rf"replace({turtle}, '\\', chr(1))"
    for letter in "uU":
        marked = rf"replace({marked}, chr(1) || '{letter}', chr(1) || '\u{ord(letter):04X}')"
    return rf"replace({marked}, chr(1), '\\')"


def _triples(part: Part) -> list[str]:
    if part.element == "node":
        subject, terms, ends = iri_sql(literal(part.name), "record_key"), _TERMS, []
    else:
        subject, terms = f"{literal(iri_text(part.name, ''))}, edge_id", {}
        ends = [f"' ; fcg:{end} <', {iri_sql(f'{end}_type', f'{end}_key')}, '>'" for end in ENDS]
    values = with_exact(_value(name, kind) for name, kind in part.properties.items())
    said = [
        f"{literal(f' ; {terms.get(each.name) or _property(each.name)} ')} || {_objects(each)}"
        for each in values
    ]
    head = f"'<', {subject}, '> a type:{part.name} ; fcg:{part.element}Id ', {part.id}"
    return [head, *ends, *said, literal(" .\n")]


def _value(name: str, sql_type: str) -> Value:
    """A list's items are one triple each, which keeps neither order nor repeats, nor that it was empty."""
    value, column = scalar_or_list(name, sql_type, has_decimals=True), identifier(name)
    is_no_set = f"len({column}) = 0 or {column} <> list_sort(list_distinct({column}))"
    return value.or_inexact(is_no_set) if value.is_list else value


def _property(name: str) -> str:
    return "p:" + iri_text(name).removeprefix(BASE)


def _objects(value: Value) -> str:
    if value.is_list:
        items = f"list_transform({value.text}, lambda _text: {_literal(value.kind, '_text')})"
        return f"nullif(array_to_string({items}, ', '), '')"
    return _literal(value.kind, value.text)


def _literal(kind: str, text: str) -> str:
    if kind == "string":
        # Every JSON string is a Turtle string.
        return f"to_json({text})::varchar"
    if kind == "double":
        text = f"replace({text}, 'Infinity', 'INF')"
    return f"""'"' || {text} || '"^^xsd:{_DATATYPES[kind]}'""" if kind in _DATATYPES else text
