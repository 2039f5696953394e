"""Paths, neighbourhoods and metrics on made-up graphs, beside slow and obvious answers."""

import random
from collections import Counter
from types import SimpleNamespace

import duckdb
import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.memory import Network
from fincrime_graph.explore.network.metrics import measured, metrics
from fincrime_graph.explore.network.scanned import Scanned

TYPES = ["has_account", "screening_hit", "transaction"]


def graph_of(nodes, edges):
    """`nodes` has each id's type, and an edge is its type, source and target."""
    con = duckdb.connect()
    node_rows = pa.table({"node_id": list(nodes), "node_type": list(nodes.values())})
    edge_rows = pa.table(
        list(map(list, zip(*edges, strict=True))), ["edge_type", "source_node_id", "target_node_id"]
    )
    con.register("node_rows", node_rows).register("edge_rows", edge_rows).execute("""
        create schema graph; create schema config;
        create table config.lists as from (values ('ofac', 'sanctions', true), ('icij', 'leak', true))
            as lists (list, category, enabled);
        create table graph.nodes as
        select *, if(node_type = 'external_entity', 'icij:', 'ofac:') || node_id as record_key, 'n' || node_id as label
        from node_rows;
        create table graph.edges as from edge_rows""")
    for name in TYPES:
        con.execute(f"create view graph.{name} as from graph.edges where edge_type = '{name}'")
    return con


def scanned(con):
    tables = {f"graph.{name}": SimpleNamespace(element="edge", columns={}) for name in TYPES}
    return Scanned(SimpleNamespace(con=con, manifest=SimpleNamespace(tables=tables), show=lambda _: None))


def random_graph(seed, count=40, edges=70):
    dice = random.Random(seed)
    ids = [dice.getrandbits(63) for _ in range(count)]
    made = [
        (TYPES[n % 3], dice.choice(ids), dice.choice(ids[: dice.choice([4, count])])) for n in range(edges)
    ]
    return {each: dice.choice(["customer", "account"]) for each in ids}, made + dice.sample(made, 10)


@pytest.mark.parametrize("seed", range(6))
def test_a_path_is_the_shortest_and_then_the_quietest_from_either_source(seed):
    nodes, edges = random_graph(seed)
    con, dice, ids, found = graph_of(nodes, edges), random.Random(seed), list(nodes), 0
    network, shuffled = Network.read(con), Network.read(graph_of(nodes, dice.sample(edges, len(edges))))
    for attempt in range(30):
        sources, targets, avoid = (dice.sample(ids, dice.randint(1, 2)) for _ in range(3))
        hops, types, most = (
            dice.randint(1, 7),
            dice.choice([TYPES, TYPES, TYPES[:2]]),
            dice.choice([None, 4, 6]),
        )
        whole = nx.Graph([(a, b) for name, a, b in edges if name in types and a != b])
        whole.add_nodes_from(ids)
        barred = {*avoid, *(node for node, degree in whole.degree if most and degree > most)} - {
            *sources,
            *targets,
        }
        allowed = whole.subgraph(set(ids) - barred)
        order = list(allowed)
        distances = shortest_path(nx.to_scipy_sparse_array(allowed, order), unweighted=True)
        lengths = {(a, b): distances[order.index(a), order.index(b)] for a in sources for b in targets}

        arguments = sources, targets, hops, types, most, avoid
        steps = network.path(*arguments)
        assert steps == shuffled.path(*arguments)
        if attempt < 6:
            assert steps == scanned(con).path(*arguments)
        if (shortest := min(lengths.values())) > hops:
            assert steps == []
            continue
        found += 1
        ways = [
            way
            for pair, n in lengths.items()
            if n == shortest
            for way in nx.all_shortest_paths(allowed, *pair)
        ]
        quietest = min(ways, key=lambda way: (sum(whole.degree[node] for node in way[1:-1]), way))
        assert [step.node.node_id for step in steps] == quietest
        assert [step.degree for step in steps[1:-1]] == [whole.degree[node] for node in quietest[1:-1]]
        for before, step in zip(quietest, steps[1:], strict=False):
            ends = (before, step.node.node_id)[:: 1 if step.direction == "out" else -1]
            assert step.edges == edges.count((step.edge_type, *ends)) > 0
    assert found > 5


def test_a_neighbourhood_has_true_counts_and_its_pages_add_up():
    nodes, edges = random_graph(0, edges=200)
    network = Network.read(graph_of(nodes, edges))
    whole = nx.Graph([(a, b) for _, a, b in edges if a != b])
    hits = {end for name, *ends in edges if name == "screening_hit" for end in ends}
    for node in list(nodes)[:8]:
        around = Counter((name, "out", nodes[b], b) for name, a, b in edges if a == node)
        around += Counter((name, "in", nodes[a], a) for name, a, b in edges if b == node != a)
        groups = network.neighbourhood(node, limit=0)
        assert sum(group.edges for group in groups) == around.total()
        for group in groups:
            kind = group.edge_type, group.direction, group.node_type
            wanted = sorted((key[3] not in hits, -n, key[3]) for key, n in around.items() if key[:3] == kind)
            pages = [network.neighbourhood(node, 2, offset, *kind) for offset in range(0, group.nodes, 2)]
            shown = [each for (page,) in pages for each in page.neighbours]
            assert [(not each.has_hit, -each.edges, each.node.node_id) for each in shown] == wanted
            assert [each.degree for each in shown] == [whole.degree[other] for *_, other in wanted]
            assert (group.nodes, group.edges) == (len(wanted), -sum(n for _, n, _ in wanted))


def test_a_hub_shows_its_hit_first_and_loses_it_when_refreshed():
    nodes = dict.fromkeys(range(30_001), "account") | {40_000: "list_entry", 40_001: "external_entity"}
    payments = [("transaction", payer, 0) for payer in [*range(1, 30_001), *[9] * 300]]
    con = graph_of(nodes, [*payments, ("screening_hit", 77, 40_000), ("screening_hit", 5, 40_001)])
    network = Network.read(con)
    (group,) = network.neighbourhood(0, limit=3)
    assert (group.nodes, group.edges) == (30_000, 30_300)
    assert [(each.node.label, each.edges) for each in group.neighbours] == [
        ("n5", 1),
        ("n77", 1),
        ("n9", 301),
    ]
    assert [step.node.node_id for step in network.path([1], network.listed())] == [1, 0, 77, 40_000]
    assert [step.node.node_id for step in network.path([1], network.listed(["leak"]))] == [1, 0, 5, 40_001]
    assert network.path([1], network.listed(), max_degree=1000) == []

    con.execute("delete from graph.edges where target_node_id = 40000")
    assert network.refreshed(con).path([1], network.listed()) == []
    assert network.path([1], network.listed())
    con.execute("update config.lists set enabled = false")
    assert len(Network.read(con).listed(["sanctions", "leak"])) == 0


def test_bad_requests_are_refused_and_absent_nodes_have_nothing():
    con = graph_of({1: "customer", 2: "account"}, [("has_account", 1, 2)])
    network = Network.read(con)
    for ask, message in [
        (lambda: network.path([1], [2], max_hops=21), "from 1 to 20 hops"),
        (lambda: network.path([1], [2], edge_types=["owns"]), "no edge type owns"),
        (lambda: network.listed(["crooks"]), "no list category crooks"),
        (lambda: network.neighbourhood(1, limit=1001), "limit from 0 to 1,000"),
    ]:
        with pytest.raises(Refusal, match=message):
            ask()
    for absent in (3, -1, 2**70):
        assert network.path([absent], [absent]) == network.path([1], [absent]) == []
        assert network.neighbourhood(absent) == network.nodes([absent]) == []
    con.execute("delete from graph.nodes; delete from graph.edges")
    assert Network.read(con).path([1], [2]) == []
    assert measured(con).num_rows == 0


@pytest.mark.parametrize("seed", range(3))
def test_metrics_equal_those_of_networkx_in_any_row_order(seed):
    nodes, edges = random_graph(seed, count=300, edges=500)
    rows = measured(graph_of(nodes, edges))
    assert rows == measured(graph_of(dict(reversed(nodes.items())), edges[::-1]))
    directed = nx.DiGraph([(a, b) for name, a, b in edges if a != b and name != "screening_hit"])
    directed.add_nodes_from(nodes)
    either, ranks = directed.to_undirected(), nx.pagerank(directed, tol=1e-12, max_iter=1000)
    groups = {"component": {}, "community": {}}
    for row in rows.to_pylist():
        node = row["node_id"]
        degrees = either.degree[node], directed.in_degree[node], directed.out_degree[node]
        assert (row["degree"], row["in_degree"], row["out_degree"]) == degrees
        assert row["pagerank"] == pytest.approx(ranks[node] * len(nodes), abs=2e-4)
        for name, members in groups.items():
            members.setdefault((row[f"{name}_id"], row[f"{name}_size"]), set()).add(node)
    for members in groups.values():
        sizes = sorted(map(len, members.values()), reverse=True)
        assert sorted(members) == list(enumerate(sizes, 1))
        assert all(size == len(each) for (_, size), each in members.items())
    assert {*map(frozenset, groups["component"].values())} == {
        *map(frozenset, nx.connected_components(either))
    }
    theirs = nx.community.modularity(either, nx.community.louvain_communities(either, seed=0))
    assert nx.community.modularity(either, groups["community"].values()) > theirs - 0.015


def test_cliques_that_one_edge_joins_are_communities_of_one_component():
    ring = sparse.coo_array(nx.to_scipy_sparse_array(nx.ring_of_cliques(5, 6), range(30)))
    found = metrics(30, *ring.coords)
    assert found["community_id"].tolist() == np.repeat([1, 2, 3, 4, 5], 6).tolist()
    assert set(found["component_size"]) == {30}
