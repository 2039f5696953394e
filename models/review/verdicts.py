"""One row per pair of nodes on which a decision stands. Also writes the tables that _review.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.review.run import fold_ledger
    from fincrime_graph.run import active

    dbt.config(
        materialized="history",
        unique_key=["left_type", "left_key", "right_type", "right_key"],
        # No table shows that the ledger has grown.
        meta={"never_skipped": True},
    )
    dbt.ref("int_nodes_loaded")
    return fold_ledger(active())
