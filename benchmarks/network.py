"""Paths, neighbourhoods and metrics on a warehouse or, without one, on a generated bank."""

import random
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.daily import warehouses
from benchmarks.measure import FCG, measure, print_markdown
from fincrime_graph.explore.network.elements import Node
from fincrime_graph.explore.network.memory import TABLES, Network
from fincrime_graph.privacy.access import open_session

SAMPLES = 200
COMMANDS = 20


def run(sizes: Sequence[int], warehouse: Path | None) -> None:
    for root in warehouses(sizes, warehouse):
        _measure(root)


def _measure(root: Path) -> None:
    dice, env = random.Random(0), {"FCG_WAREHOUSE": str(root)}
    with open_session(root, None) as session:
        session.show(TABLES)
        started = time.perf_counter()
        network = Network.read(session.con)
        times = {"Network.read": [time.perf_counter() - started]}
        times["refreshed"] = _timed([partial(network.refreshed, session.con)] * 5)
        ids = session.con.sql("select node_id from graph.customer order by all").fetchnumpy()["node_id"]
        hubs = session.con.sql(
            "select target_node_id from graph.edges group by all order by count(*) desc limit 5"
        )
        hub_ids = [node_id for (node_id,) in hubs.fetchall()]
    starts = network.nodes([int(dice.choice(ids)) for _ in range(SAMPLES)])
    pairs = [(start, end) for start in starts if (end := _four_hops_from(network, start, dice))]
    listed = network.listed()
    times["path of four hops"] = _timed(partial(network.path, [a.node_id], [b.node_id]) for a, b in pairs)
    times["path to a listed party"] = _timed(partial(network.path, [each.node_id], listed) for each in starts)
    times["path between any two customers"] = _timed(
        partial(network.path, [a.node_id], [b.node_id]) for a, b in zip(starts, reversed(starts), strict=True)
    )
    times["neighbourhood of a customer"] = _timed(
        partial(network.neighbourhood, each.node_id) for each in starts
    )
    largest = sum(group.edges for group in network.neighbourhood(hub_ids[0], 0))
    times[f"neighbourhood of hubs of up to {largest:,} edges"] = _timed(
        partial(network.neighbourhood, each) for each in hub_ids
    )
    times["fcg path, four hops"] = [
        measure([FCG, "path", a.record_key, b.record_key, "--to-type", b.node_type], env).seconds
        for a, b in pairs[:COMMANDS]
    ]
    print_markdown(
        [
            {"": name, "runs": len(seconds)}
            | {f"{at}th percentile ms": f"{np.percentile(seconds, at) * 1000:,.0f}" for at in (50, 95)}
            for name, seconds in times.items()
        ]
    )
    cost = measure([FCG, "metrics"], env)
    print(f"fcg metrics: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {cost.peak_gb:.2f} GB\n")


def _four_hops_from(network: Network, start: Node, dice: random.Random) -> Node | None:
    """The end of a random walk that no shorter path reaches."""
    for _ in range(50):
        node_id = start.node_id
        for _ in range(4):
            around = network.links(np.array([node_id]), network.edge_types)["far"]
            node_id = around[dice.randrange(len(around))].as_py()
        if len(steps := network.path([start.node_id], [node_id], 4)) == 5:
            return steps[-1].node
    return None


def _timed(calls: Iterable[Callable[[], object]]) -> list[float]:
    seconds = []
    for call in calls:
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return seconds
