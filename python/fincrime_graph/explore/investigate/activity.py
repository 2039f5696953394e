"""What is too much to hold in memory: transactions, and the properties of edges."""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from fincrime_graph.explore.investigate.directory import ACCOUNT, Directory
from fincrime_graph.explore.investigate.profile import Some, account_keys
from fincrime_graph.explore.investigate.subjects import MOST_LISTED, Fact, Link, Subject, facts, link_of
from fincrime_graph.explore.network.memory import Network
from fincrime_graph.graph.types import ENDS, IDS, REQUIRED
from fincrime_graph.sql import identifier, literals

_OF_ENDS = {*IDS["edge"], *REQUIRED["edge"], "edge_key", "evidence"}


@dataclass(frozen=True)
class Transaction:
    """`direction` is `in`, `out` or, between two of the party's own accounts, `own`. Cash has no `other`."""

    account: Link
    other: Link | None
    direction: str
    ts: str | None
    amount: str | None
    currency: str | None
    channel: str | None


def account_ids(directory: Directory, subject: Subject) -> list[int]:
    return [row["node_id"] for row in directory.rows(ACCOUNT, account_keys(directory, subject)).values()]


def transactions(
    con: DuckDBPyConnection, network: Network, node_ids: list[int], limit: int, offset: int
) -> Some[Transaction]:
    """The latest first. A credit is in its own currency where both legs are known."""
    own = literals([-1, *node_ids])
    rows = con.execute(f"""
        with touching as materialized (
            select source_node_id, target_node_id, direction, ts, channel,
                if(source_node_id in ({own}), amount, coalesce(paired_amount, amount)) as amount,
                if(source_node_id in ({own}), currency, coalesce(paired_currency, currency)) as currency
            from graph.transaction where source_node_id in ({own}) or target_node_id in ({own}))
        select total, page.* from (select count(*) as total from touching)
        left join (
            select source_node_id, target_node_id, direction, ts::varchar, amount::varchar, currency, channel
            from touching order by ts desc, 1, 2, 5 limit {limit} offset {offset}) as page on true
        order by 5 desc, 2, 3, 6""").fetchall()
    page = [row[1:] for row in rows if row[1] is not None]
    nodes = {node.node_id: link_of(node) for node in network.nodes({end for row in page for end in row[:2]})}
    found = []
    for source, target, leg, *values in page:
        if source == target:
            found.append(Transaction(nodes[source], None, "in" if leg == "credit" else "out", *values))
        elif source in node_ids:
            found.append(
                Transaction(nodes[source], nodes[target], "own" if target in node_ids else "out", *values)
            )
        else:
            found.append(Transaction(nodes[target], nodes[source], "in", *values))
    return Some(rows[0][0], found)


def edges(con: DuckDBPyConnection, edge_type: str, source: int, target: int) -> Some[list[Fact]]:
    """The properties of the edges of a type from one node to another, the latest first."""
    ends = " and ".join(f"{end}_node_id = {node}" for end, node in zip(ENDS, (source, target), strict=True))
    found = con.execute(f"from graph.{identifier(edge_type)} where {ends}").to_arrow_table()
    shown = [name for name in found.column_names if name not in _OF_ENDS]
    found = found.sort_by([(name, "descending") for name in ("ts", "edge_id") if name in found.column_names])
    return Some(len(found), [facts(row, shown) for row in found[:MOST_LISTED].to_pylist()])
