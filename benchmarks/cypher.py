"""Typical Cypher queries through `fcg cypher`, start-up included."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.daily import warehouses
from benchmarks.measure import FCG, measure, print_markdown
from fincrime_graph.storage.warehouse.reader import connect

QUERIES = {
    "A customer by key": "MATCH (c:customer {record_key: 'CUSTOMER'}) RETURN c",
    "The first ten transactions": "MATCH (a)-[t:transaction]->(b) RETURN * LIMIT 10",
    "A customer's payees": """
        MATCH (:customer {record_key: 'CUSTOMER'})-[:has_account]->()-[t:transaction]->(b)
        RETURN b.label, sum(t.amount)""",
    "Accounts within three payments": """
        MATCH (:account {record_key: 'PAYER'})-[:transaction*1..3]->(b:account) RETURN count(DISTINCT b)""",
    "The shortest path between two accounts": """
        MATCH p = (:account {record_key: 'PAYER'})-[:transaction* SHORTEST 1..6]-(:account {record_key: 'OTHER'})
        RETURN properties(nodes(p), 'record_key')""",
    "Payments of every customer with a hit": """
        MATCH ()<-[:screening_hit]-(c:customer)-[:has_account]->()-[t:transaction]->()
        RETURN c.record_key, sum(t.amount) AS paid ORDER BY paid DESC LIMIT 10""",
    "All transactions by channel": "MATCH ()-[t:transaction]->() RETURN t.channel, sum(t.amount)",
}
_PAYERS = """
    select holders.source_key, holders.target_key from graph.has_account as holders
    semi join graph.transaction on transaction.source_node_id = holders.target_node_id
        and transaction.target_type = 'account' and transaction.source_node_id <> transaction.target_node_id
    order by holders.edge_id limit 2"""


def run(sizes: Sequence[int], warehouse: Path | None) -> None:
    for root in warehouses(sizes, warehouse):
        time_queries(root)


def time_queries(warehouse: Path) -> None:
    with connect(warehouse) as con:
        (customer, payer), (_, other) = con.execute(_PAYERS).fetchall()
    rows = []
    for name, query in QUERIES.items():
        text = query.replace("CUSTOMER", customer).replace("PAYER", payer).replace("OTHER", other)
        cost = measure([FCG, "cypher", text, "--timeout", "600"], {"FCG_WAREHOUSE": str(warehouse)})
        figures = {"s": cost.seconds, "CPU s": cost.cpu_seconds, "GB of the larger process": cost.peak_gb}
        rows.append({"query": name} | {column: f"{value:.1f}" for column, value in figures.items()})
    print_markdown(rows)
