"""Cypher on the demo: against SQL, and against Ladybug holding the whole graph."""

import json
import random
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime

import ladybug
import pytest

from cypher_support import BruteForce
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.cypher import engine, patterns, tokens
from fincrime_graph.explore.cypher.query import cypher
from fincrime_graph.explore.cypher.reach import everything
from fincrime_graph.explore.cypher.schema import Schema, labels
from fincrime_graph.explore.cypher.subgraph import Subgraph
from fincrime_graph.privacy.access import Denied, open_session, reading

LIMITS = engine.Limits(10**6, 2**30)


def ask(demo, query, user=None, as_of=None, timeout=60, **parameters):
    rows = cypher(demo.warehouse, user, query, parameters, as_of, timeout)
    return [tuple(row.values()) for row in rows.to_pylist()]


def checked(session, query):
    return tokens.read(query, labels(session, "node") + labels(session, "edge"))


def statements(session, reach):
    return list(Subgraph(session.con, Schema(session, reach), reach, LIMITS).statements())


@contextmanager
def loaded(session, reach):
    with ladybug.Database(buffer_pool_size=2**30, max_db_size=2**30, max_num_threads=1) as database:
        con = ladybug.Connection(database)
        for text, rows in statements(session, reach):
            if rows is None or len(rows):
                con.execute(text, {"rows": rows} if rows else {})
        yield con


@pytest.fixture(scope="module")
def session(demo):
    with open_session(demo.warehouse, None) as session:
        yield session


@pytest.fixture(scope="module")
def whole(session):
    with loaded(session, everything()) as con:
        yield con


@pytest.fixture(scope="module")
def keys(demo):
    """Customers that hold an account."""
    return [key for (key,) in demo.query("select distinct source_key from graph.has_account order by 1")]


def answer(session, query):
    read = checked(session, query)
    with loaded(session, patterns.reach(read, {})) as part:
        return counted(part, read)


def counted(con, read):
    rows = con.execute(tokens.written(read)).get_all()
    return Counter(tuple(tuple(value) if isinstance(value, list) else value for value in row) for row in rows)


def test_the_whole_graph_is_what_sql_shows(demo, whole):
    nodes = whole.execute("match (n) return n.node_id, label(n), n.record_key, n.label").get_all()
    edges = whole.execute("match (a)-[e]->(b) return e.edge_id, label(e), a.node_id, b.node_id").get_all()
    assert sorted(map(tuple, nodes)) == demo.query("from graph.nodes order by 1")
    assert sorted(map(tuple, edges)) == demo.query("from graph.edges order by 1")


ONE = "(c:customer {record_key: '%(one)s'})"
CASES = [
    f"MATCH {ONE}-[:has_account]->(a)-[t:transaction]-(b) RETURN a.label, t.amount, t.ts, b.label",
    f"MATCH {ONE} OPTIONAL MATCH (c)-->(x) WHERE c.country = 'none' MATCH (c)--(y) RETURN x.label, y.label",
    f"MATCH {ONE}-[:has_account]->(a) WITH a AS c MATCH (c)-[t:transaction]-() RETURN t.edge_id",
    f"MATCH {ONE} WITH count(c) AS n MATCH (c:customer)-[:has_account]->(a) RETURN n, a.label",
    f"MATCH {ONE} RETURN c.label AS x UNION ALL MATCH (c:customer)<-[:has_record]-() RETURN c.label AS x",
    f"MATCH {ONE} RETURN COUNT {{ MATCH (c)-[:has_account]->()-[:transaction]-() }}, keys(c)",
    f"MATCH {ONE}-[:has_account*0..1]->(x) RETURN x.record_key",
    f"MATCH p = {ONE}-[* ALL SHORTEST]-(:customer {{record_key: '%(other)s'}}) "
    "RETURN properties(nodes(p), 'label')",
    f"MATCH {ONE}-[*2..3 (e, n | WHERE label(n) <> 'entity')]-(x) RETURN x.record_key",
    "MATCH (c:customer) WHERE NOT (c)-[:related_to]-() RETURN c.record_key",
    "MATCH (c:customer) WHERE c.country = 'GB' AND c.record_key = '%(one)s' OR c.country = 'US' RETURN c.label",
    "MATCH (c:customer) WITH c, 1 AS limit MATCH (c) WHERE c.country = 'GB' AND limit = 2 OR true RETURN c.label",
    "MATCH (n) WHERE n.label CONTAINS 'an' AND n.date_of_birth < date('1980-01-01') RETURN n.record_key",
    "MATCH ()-[t:transaction]->() WHERE t.amount >= 99.5 AND t.ts > timestamp('2023-12-20') RETURN t.edge_id",
    "MATCH (e:event)-[:in_case]->(case:case) RETURN case.status, CASE WHEN e.score > 0 THEN 1 END AS end_",
    "MATCH (a:account|case)<-[e]-() RETURN type(e), count(*)",
]


@pytest.mark.parametrize("query", CASES)
def test_a_query_has_the_answer_of_the_whole_graph(session, whole, keys, query):
    query %= {"one": keys[0], "other": keys[5]}
    assert answer(session, query) == counted(whole, checked(session, query)) != Counter()


def test_random_queries_have_the_answers_of_brute_force(session):
    session.show("graph.nodes graph.edges")
    dice, oracle = random.Random(6), BruteForce(session.con)
    queries = [oracle.random_query(dice) for _ in range(100)]
    queries.sort(key=lambda each: not each[1])
    assert queries[7][1]
    for query, rows in queries[:8] + queries[-2:]:
        assert answer(session, query) == rows, query


@pytest.mark.parametrize(
    ("query", "sql"),
    [
        (
            "MATCH (n:account) OPTIONAL MATCH (n)-[:has_account]->(x) RETURN count(*), count(x)",
            "select count(*), 0 from graph.account",
        ),
        ("MATCH (n:case)-[:has_account*0..1]->(x) RETURN x.node_id", 'select node_id from graph."case"'),
        ("MATCH (n:case) OPTIONAL MATCH (n)-[:extra_edge]-(x) RETURN count(x)", "select 0"),
    ],
)
def test_an_edge_type_joins_no_other_node_types_than_its_own(demo, session, query, sql):
    assert answer(session, query) == Counter(demo.query(sql))


def test_only_what_a_query_can_touch_is_loaded(demo, session, keys):
    def sizes(query):
        found = statements(session, patterns.reach(checked(session, query), {"key": keys[0]}))
        return {text.split("`")[1]: rows.shape for text, rows in found if rows}

    ((held,),) = demo.query(f"select count(*) from graph.has_account where source_key = '{keys[0]}'")
    assert sizes("MATCH (c:customer {record_key: $key})-[:has_account]->(a) RETURN count(a)") == {
        "customer": (1, 2),
        "account": (held, 2),
        "has_account": (held, 3),
    }
    assert sizes("MATCH (c:customer)-[h:has_account]->(a) RETURN * LIMIT 3")["has_account"][0] == 3
    assert sizes("MATCH (c:customer) RETURN c.name ORDER BY c.name LIMIT 3")["customer"][0] > 200


def test_the_command_shows_a_user_their_own_values_and_is_logged(demo):
    query = "MATCH (c:customer)-[:has_account]->(:account)-[t:transaction]->(d:derived_entity) "
    query += "RETURN c.name AS name, c.date_of_birth AS born, d.record_key AS payee, t.lat AS lat"
    before = {*demo.warehouse.rglob("*")}
    found = demo.fcg("cypher", query, "--user", "analyst", "--as-of", "2024-01-02", "--format", "json")
    with reading(demo.warehouse, "analyst", "test", as_of=date(2024, 1, 2)) as read:
        expected = read.con.sql("""
            select c.name, c.date_of_birth, t.target_key, t.lat from graph.customer c
            join graph.has_account h on h.source_node_id = c.node_id
            join graph.transaction t on t.source_node_id = h.target_node_id and t.target_type = 'derived_entity'
        """).fetchall()
    assert Counter(tuple(row.values()) for row in json.loads(found.stdout)) == Counter(expected)
    assert {(name, payee[:7], lat) for name, _, payee, lat in expected} == {("****", "hidden:", None)}
    with reading(demo.warehouse, None, "test", tables="audit.access_log") as read:
        log = "select user_name, query, outcome, rows from audit.access_log where command = 'cypher'"
        assert ("analyst", query, "done", len(expected)) in read.con.sql(log).fetchall()
    assert {path.parent.name for path in {*demo.warehouse.rglob("*")} - before if path.is_file()} <= {
        "ledger"
    }


def test_nodes_and_paths_come_back_with_their_own_properties(demo, keys):
    query = "MATCH p = (c:customer {record_key: $key})<-[:has_record]-(e) RETURN c, p, e.label, e.label"
    ((customer, path, *_),) = ask(demo, query, key=keys[0])
    stored = demo.query(f"select name, updated_at from graph.customer where record_key = '{keys[0]}'")
    assert [(customer["name"], customer["updated_at"])] == stored
    assert "_ID" not in customer and None not in customer.values()
    assert [node["_LABEL"] for node in path["_NODES"]] == ["customer", "entity"]
    assert path["_RELS"][0]["target_key"] == keys[0]


@pytest.mark.parametrize(
    "query",
    [
        "LOAD FROM 'rows.csv' RETURN *",
        "MATCH (n) LOAD FROM 'rows.csv' RETURN *",
        "UNWIND [1] AS x WITH x LIMIT 1load FROM 'rows.csv' RETURN *",
        "RETURN 1 UNION /* ' */ LOAD FROM 'rows.csv' RETURN * // '",
        "WITH 1 AS x CALL show_tables() RETURN *",
        "CALL threads = 1",
        "COPY (RETURN 1) TO 'rows.csv'",
        "ATTACH 'other' AS other (dbtype lbug)",
        "INSTALL json",
        "EXPORT DATABASE 'folder'",
        "RETURN 1; RETURN 2",
        "MATCH (n) SET n.label = 'x'",
        "MATCH (n) DETACH DELETE n",
        "WITH 1 AS x CREATE (:customer {node_id: x})",
        "WITH 1 AS x MERGE (:customer {node_id: x})",
        "",
    ],
)
def test_all_but_reading_the_graph_is_denied(query):
    with pytest.raises(Denied):
        tokens.read(query, ["customer"])


def test_closed_words_are_fine_as_text_and_as_names(whole):
    query = "WITH {set: 'LOAD FROM; \\' //', end: 1} AS `call` /* DELETE */ RETURN `call`.set, `call`.end;"
    assert whole.execute(tokens.written(tokens.read(query, []))).get_all() == [["LOAD FROM; ' //", 1]]


def test_the_engine_itself_opens_no_file_and_changes_nothing(tmp_path):
    (file := tmp_path / "rows.csv").write_text("a\n1\n")
    table = ("create node table n (id int64 primary key)", None)
    for query, reason in [
        (f"load from '{file}' return *", "open files"),
        ("create (:n {id: 1})", "read-only"),
    ]:
        with engine.started(LIMITS) as started, pytest.raises(Refusal, match=reason):
            started.answer([table], query, {})


@pytest.mark.parametrize(
    ("query", "parameters", "message"),
    [
        ("RETURN 'a", {}, "character 8"),
        ("RETURN 1 /* a", {}, "character 10"),
        ("RETURN (1]", {}, "brackets"),
        ("RETURN " + "(" * 99 + "1" + ")" * 99, {}, "nested"),
        ("RETURN 1" + " " * 100_000, {}, "longer"),
        ("RETURN '\udcff'", {}, "UTF-8"),
        ("MATCH (n:client) RETURN n", {}, "unknown node type. There are: account, case"),
        ("MATCH (n) MATCH (n:case) RETURN n", {}, "first appears"),
        ("MATCH (n) OPTIONAL MATCH (n {label: 'a'})--() RETURN n", {}, "in WHERE"),
        ("MATCH (n:case) RETURN n.colour", {}, "Cannot find property colour"),
        ("MATCH p = shortestPath((a)-[*]-(b)) RETURN p", {}, "SHORTEST 1..6"),
        ("RETURN $a", {}, r"\$a"),
        ("RETURN $a", {"a": {"b": 1}}, "as text, a number"),
        ("RETURN 'to_json($a)', $a", {"a": "1"}, "to_json"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_faulty_query_is_refused(demo, query, parameters, message):
    with pytest.raises(Refusal, match=message):
        ask(demo, query, **parameters)


def test_time_and_memory_are_limited(demo, monkeypatch):
    endless = "UNWIND range(1, 100000) AS a UNWIND range(1, 100000) AS b RETURN sum(a * b)"
    with pytest.raises(Refusal, match=r"more than 0\.5 seconds"):
        ask(demo, endless, timeout=0.5)
    monkeypatch.setenv("FCG_MEMORY_LIMIT", "100MB")
    with pytest.raises(Refusal, match=r"more than 0\.1 GB"):
        ask(demo, "MATCH (a), (b), (c) RETURN a.label, b.label, c.label ORDER BY a.label, b.label, c.label")


def test_the_missing_extra_is_named(demo, monkeypatch):
    monkeypatch.setitem(sys.modules, "ladybug", None)
    with pytest.raises(Refusal, match="needs the extra `cypher`"):
        ask(demo, "RETURN 1")


def test_a_type_of_your_own_keeps_its_names_and_types(draft, tmp_path):
    rows = """
        select 1::bigint as node_id, 'own:1' as record_key, 'One' as label, 1.25::decimal(9, 2) as "end",
            2::tinyint as "Small One", true as "group", [date '2024-01-02'] as days, {'a': [1]} as parts,
            timestamptz '2024-01-02 03:04:05+00' as seen, time '01:02:03' as opens"""
    draft.write_history("graph.order", rows, ["node_id"])
    draft.tables["graph.order"] = replace(draft.tables["graph.order"], element="node")
    draft.manifest.business_date = "2024-01-01"
    draft.folder.publish(draft.manifest)
    query = "MATCH (order:order {group: true}) WHERE order.`small one` = 2 "
    query += "RETURN order.days, order.parts, order.seen, order.opens, sum(order.end)"
    (row,) = cypher(tmp_path / "warehouse", None, query, {}, None, 60).to_pylist()
    assert [*row.values()] == [
        [date(2024, 1, 2)],
        '{"a":[1]}',
        datetime(2024, 1, 2, 3, 4, 5),
        "01:02:03",
        1.25,
    ]
