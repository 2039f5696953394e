"""Real readers of each format. Each gives {(type, id): properties}, with an edge's ends among its properties."""

import csv
import json
import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import unquote

import networkx
import pyarrow.parquet as pq
import pyoxigraph

from fincrime_graph.privacy.access import reading

ENDS = ("source_node_id", "target_node_id")
IMPLIED = {"node_id", "edge_id", "source_type", "source_key", "target_type", "target_key"}


class PgxString(str):
    """It can stand for a number, where one name has columns of several types."""


def element(label, row):
    key = label, int(row["edge_id"] if "edge_id" in row else row["node_id"])
    return key, {name: value for name, value in row.items() if name not in IMPLIED and value is not None}


def shown(warehouse, user=None, as_of=None):
    """The oracle: each table as a query shows it."""
    with reading(warehouse, user, "test", as_of=as_of and date.fromisoformat(as_of), tables=None) as read:
        names = [name for name, table in read.session.manifest.tables.items() if table.element]
        read.session.show(" ".join(names))
        tables = {name[6:]: read.con.execute(f'from graph."{name[6:]}"').to_arrow_table() for name in names}
    return dict(element(label, row) for label, table in tables.items() for row in table.to_pylist())


def applied(before, delta):
    after = dict(before)
    for key, row in delta.items():
        if row["_change"] == "delete":
            after.pop(key, None)
        else:
            after[key] = {name: value for name, value in row.items() if name != "_change"}
    return after


def assert_same(found, expected):
    """Where a reader's value differs, `_exact` must have the true one."""
    assert found.keys() == expected.keys()
    for key, row in expected.items():
        values = dict(found[key])
        values |= json.loads(values.pop("_exact", "{}"))
        assert values.keys() == row.keys(), key
        for name, value in row.items():
            assert is_same(values[name], value), (key, name, values[name], value)


def is_same(found, value):
    if isinstance(value, list | dict):
        found = json.loads(found) if isinstance(found, str) else found
        if isinstance(value, dict):
            return found.keys() == value.keys() and all(is_same(found[n], value[n]) for n in value)
        return len(found) == len(value) and all(map(is_same, found, value))
    if isinstance(value, Decimal):
        return Decimal(str(found)) == value
    if isinstance(value, float):
        return float(found) == value or (math.isnan(value) and math.isnan(float(found)))
    if isinstance(value, datetime):
        found = datetime.fromisoformat(found) if isinstance(found, str) else found
        return found.replace(tzinfo=found.tzinfo or UTC) == value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return str(found) == str(value)
    if isinstance(found, PgxString):
        return found == str(value)
    return type(found) is type(value) and found == value


def read_parquet(folder):
    files = folder.glob("*/*.parquet")
    return dict(element(file.stem, row) for file in files for row in pq.read_table(file).to_pylist())


def read_graphml(folder):
    (file,) = folder.glob("*.graphml")
    graph = networkx.read_graphml(file, node_type=int, force_multigraph=True)
    assert {*graph} == {*map(int, re.findall(r'<node id="(\d+)">', file.read_text()))}
    nodes = {(row.pop("node_type"), node): row for node, row in graph.nodes(data=True) if row}
    return nodes | {
        (row.pop("edge_type"), key): row | dict(zip(ENDS, ends, strict=True))
        for *ends, key, row in graph.edges(keys=True, data=True)
    }


def read_pgx(folder):
    """As the configuration says, since PGX itself is not at hand."""
    (file,) = {*folder.glob("*.json")} - {folder / "manifest.json"}
    config, found = json.loads(file.read_text()), {}
    parsers = {"integer": int, "long": int, "float": float, "double": float, "boolean": json.loads}
    for provider in config["vertex_providers"] + config["edge_providers"]:
        text = (folder / provider["uris"][0]).read_bytes().decode()
        # Before Python 3.13, csv cannot tell an empty field from empty text.
        marked = re.sub(r'"(?:[^"]|"")*"', lambda field: '"\ue123' + field[0][1:], text)
        for cells in csv.DictReader(re.findall(r"[^\n]*\n", marked)):
            cells = {name: cell.removeprefix("\ue123") for name, cell in cells.items() if cell}
            row = {name: int(cells[name]) for name in ENDS if name in cells}
            row |= {"_change": cells["_change"]} if "_change" in cells else {}
            for each in provider["props"]:
                if each["column"] in cells:
                    row[each["name"]] = parsers.get(each["type"], PgxString)(cells[each["column"]])
            found[provider["label"], int(cells[provider["key_column"]])] = row
    return found


def load_rdf(folder):
    store = pyoxigraph.Store()
    store.load(path=folder / "graph.ttl")
    return store


def read_rdf(store, like):
    """RDF does not say which properties are lists, so `like` does."""
    parsers = {"integer": int, "boolean": json.loads, "double": float, "decimal": Decimal}
    names = {"key": "record_key", "nodeId": "node_id", "edgeId": "edge_id"}
    subjects = {}
    for subject, predicate, value, _ in store:
        name = unquote(re.split("[:/#]", predicate.value)[-1])
        if "property/" not in predicate.value:
            name = names.get(name, name if name == "label" else f"@{name}")
        if isinstance(value, pyoxigraph.Literal):
            value = parsers.get(value.datatype.value.split("#")[1], str)(value.value)
        subjects.setdefault(subject, {}).setdefault(name, []).append(value)
    found = {}
    for said in subjects.values():
        label = said.pop("@type")[0].value.split("/")[-1]
        for end in ("source", "target") if "edge_id" in said else ():
            said[f"{end}_node_id"] = subjects[said.pop(f"@{end}")[0]]["node_id"]
        key = label, said.get("edge_id", said.get("node_id"))[0]
        plain = {n: v for n, v in like.get(key, {}).items() if isinstance(v, list)}
        lists = {n for n, v in plain.items() if v and not isinstance(v[0], dict | list)}
        row = {n: sorted(each) if n in lists or len(each) > 1 else each[0] for n, each in said.items()}
        found[key] = element(label, row)[1]
    return found


def read_neo4j(file):
    rows = json.loads(file.read_text())
    found = dict(
        element(r["type"], r["properties"] | dict(zip(ENDS, r["ends"] or [], strict=False))) for r in rows
    )
    assert len(found) == len(rows)
    return found
