"""Scores a cluster assignment against a labelled set."""

import duckdb
import pyarrow as pa

from fincrime_graph.resolve.evaluation.accuracy import Accuracy, cluster_accuracy

PARTS = {"all": "true", "tuning": "not held_out", "held out": "held_out"}


def score(labelled: pa.Table, clusters: pa.Table) -> dict[str, Accuracy]:
    """Each part's accuracy. `clusters` has `customer_id` and `entity_id`, once for every labelled record."""
    with duckdb.connect() as con:
        con.register("labelled", labelled)
        con.register("clusters", clusters)
        con.execute(
            """create table records as
            select customer_id, party_id, held_out, entity_id
            from labelled inner join clusters using (customer_id)
            where entity_id is not null"""
        )
        [(placed,)] = con.sql("select count(distinct customer_id) from records").fetchall()
        if not placed == len(labelled) == len(clusters):
            raise ValueError(f"{len(clusters):,} cluster rows place {placed:,} of {len(labelled):,} records.")
        return {name: cluster_accuracy(con.table("records"), part) for name, part in PARTS.items()}
