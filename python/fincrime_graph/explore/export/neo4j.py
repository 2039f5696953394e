"""Files for `neo4j-admin database import`, or for a delta the Cypher that applies it."""

from dataclasses import replace
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.export.files import write_csv
from fincrime_graph.explore.export.graph import CHANGE, END_COLUMNS, Graph, Part
from fincrime_graph.explore.export.values import Value, scalar_or_list, with_exact

_TYPES = {"timestamp": "datetime"}
_PARSERS = {
    **{"boolean": "toBoolean", "long": "toInteger", "double": "toFloat"},
    **{"date": "date", "timestamp": "datetime"},
}
# The importer has no escape for the character between a list's items, so it must be one that no item holds.
_SEPARATORS = [0x1F, 0x1E, 0x1D, 0x1C, *range(0xE000, 0xE100)]
# What LOAD CSV makes of quotes and backslashes depends on a setting of the server. `%` comes first.
_ENCODED = '%"\\|\r\n\0'
_ARGUMENTS = [
    # The importer's integer ids have 56 bits.
    "--id-type=string",
    "--multiline-fields=true",
    "--legacy-style-quoting=false",
    "--ignore-empty-strings=false",
    "--trim-strings=false",
    "--bad-tolerance=0",
]


def write(graph: Graph, folder: Path) -> dict[str, int]:
    return _write_delta(graph, folder) if graph.is_delta else _write_whole(graph, folder)


def _values(part: Part) -> list[Value]:
    return with_exact(_value(name, kind) for name, kind in part.properties.items())


def _value(name: str, sql_type: str) -> Value:
    """The importer takes an empty field for no list, quoted or not. A delta does the same, to match."""
    value = scalar_or_list(name, sql_type)
    is_blank = f"{value.text} in ([], [''])"
    return (
        replace(value, text=f"if({is_blank}, null, {value.text})").or_inexact(is_blank)
        if value.is_list
        else value
    )


def _write_whole(graph: Graph, folder: Path) -> dict[str, int]:
    separator, counts = _separator(graph), {}
    arguments = [*_ARGUMENTS, f"--array-delimiter=U+{separator:04X}"]
    for part in graph.writing():
        if part.element == "node":
            columns, option = {":ID": "node_id", "node_id:long": "node_id"}, "nodes"
        else:
            columns = {":START_ID": "source_node_id", ":END_ID": "target_node_id", "edge_id:long": "edge_id"}
            option = "relationships"
        for each in _values(part):
            heading = f"{each.name}:{_TYPES.get(each.kind, each.kind)}{'[]' * each.is_list}"
            columns[heading] = (
                f"array_to_string({each.text}, chr({separator}))" if each.is_list else each.text
            )
        counts[part.name] = write_csv(graph.con, part.rows, columns, folder / f"{part.stem}.csv")
        arguments.append(f"--{option}={part.name}={part.stem}.csv")
    (folder / "import.args").write_text("".join(f"{each}\n" for each in arguments))
    (folder / "schema.cypher").write_text(_script(_schema(graph.parts)))
    return counts


def _separator(graph: Graph) -> int:
    used: set[str] = set()
    wanted = "".join(rf"\x{{{code:X}}}" for code in _SEPARATORS)
    for part in graph.parts:
        lists = [
            f"array_to_string({each.text}, '')"
            for each in _values(part)
            if each.is_list and each.kind == "string"
        ]
        if lists:
            found = f"select distinct unnest(regexp_extract_all(concat({', '.join(lists)}), '[{wanted}]'))"
            used.update(each for (each,) in graph.con.execute(f"{found} from ({part.rows})").fetchall())
    if not (free := [code for code in _SEPARATORS if chr(code) not in used]):
        raise Refusal(
            "The lists' items hold every character that could separate them. Export another format."
        )
    return int(free[0])


def _schema(parts: list[Part]) -> list[str]:
    statements = []
    for part in parts:
        name = _name(part.name)
        pattern = f"(e:{name})" if part.element == "node" else f"()-[e:{name}]-()"
        statements.append(f"CREATE CONSTRAINT IF NOT EXISTS FOR {pattern} REQUIRE e.{part.id} IS UNIQUE")
        if part.element == "node":
            statements.append(f"CREATE INDEX IF NOT EXISTS FOR {pattern} ON (e.record_key)")
    return statements


def _write_delta(graph: Graph, folder: Path) -> dict[str, int]:
    counts, deletes, upserts = {}, [], []
    for part in graph.writing():
        values = _values(part)
        structure = [CHANGE, part.id, *(END_COLUMNS if part.element == "edge" else [])]
        columns = {name: name for name in structure} | {each.name: _encoded(each) for each in values}
        counts[part.name] = write_csv(graph.con, part.rows, columns, folder / f"{part.stem}.csv")
        element = f"e:{_name(part.name)} {{{part.id}: toInteger(row.{part.id})}}"
        properties = [
            f"{part.id}: toInteger(row.{part.id})",
            *(f"{_name(v.name)}: {_decoded(v)}" for v in values),
        ]
        assign = "SET e = {\n    " + ",\n    ".join(properties) + "}"
        changes, is_kept = set(part.changes or {}), f"row.{CHANGE} <> 'delete'"
        if "delete" in changes:
            remove = (
                f"MATCH ({element}) DETACH DELETE e"
                if part.element == "node"
                else f"MATCH ()-[{element}]->() DELETE e"
            )
            deletes.append(_loading(part, f"row.{CHANGE} = 'delete'", remove))
        if changes == {"delete"}:
            continue
        if part.element == "node":
            upserts.append(_loading(part, is_kept, f"MERGE ({element})\n  {assign}"))
        else:
            for source, target in graph.pairs(
                replace(part, rows=f"from ({part.rows}) where {CHANGE} <> 'delete'")
            ):
                rows = f"{is_kept} AND row.source_type = '{source}' AND row.target_type = '{target}'"
                # MERGE would search the edges of a hub for each row, where this uses the index.
                create = f"""OPTIONAL MATCH ()-[old{element[1:]}]->() DELETE old WITH row
  MATCH (source:{_name(source)} {{node_id: toInteger(row.source_node_id)}})
  MATCH (target:{_name(target)} {{node_id: toInteger(row.target_node_id)}})
  CREATE (source)-[e:{_name(part.name)}]->(target)
  {assign}"""
                upserts.append(_loading(part, rows, create))
    (folder / "apply.cypher").write_text(
        _script([*_schema(graph.written), *reversed(deletes), *upserts]), "utf-8"
    )
    return counts


def _loading(part: Part, condition: str, action: str) -> str:
    return f"""LOAD CSV WITH HEADERS FROM $folder + '/{part.stem}.csv' AS row
WITH row WHERE {condition}
CALL (row) {{
  {action}
}} IN TRANSACTIONS OF 10000 ROWS"""


def _encoded(value: Value) -> str:
    text = "_text" if value.is_list else value.text
    if value.kind == "string":
        for character in _ENCODED:
            text = f"replace({text}, chr({ord(character)}), '%{ord(character):02X}')"
    if value.is_list:
        return f"array_to_string(list_transform({value.text}, lambda _text: {text}), '|')"
    return text


def _decoded(value: Value) -> str:
    field = f"row.{_name(value.name)}"
    text = "item" if value.is_list else field
    if value.kind == "string":
        for character in reversed(_ENCODED):
            plain = {"\\": r"\\", "\r": r"\r", "\n": r"\n", "\0": r"\u0000"}.get(character, character)
            text = f"replace({text}, '%{ord(character):02X}', '{plain}')"
    else:
        text = f"{_PARSERS[value.kind]}({text})"
    return f"[item IN split({field}, '|') | {text}]" if value.is_list else text


def _name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _script(statements: list[str]) -> str:
    return "".join(f"{each};\n" for each in statements)
