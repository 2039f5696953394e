"""One row per pair of nodes on which a decision stands. Also writes the tables that _review.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.review.run import fold_ledger
    from fincrime_graph.run import active

    dbt.config(
        materialized="history",
        unique_key=["left_type", "left_key", "right_type", "right_key"],
        # Every run names a date, so none skips this model: no table shows that the ledger has grown.
        meta={"rebuilt_by": "business_date"},
    )
    dbt.ref("int_nodes_loaded")
    # Evidence is read from graph.nodes, which gains its entities only after matching.
    session.execute("create or replace view graph.nodes as from intermediate.int_nodes_loaded")
    return fold_ledger(active())
