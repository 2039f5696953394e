"""One row per node, with its degree, PageRank, component and community. Also writes network.metrics."""


def model(dbt, session):
    from fincrime_graph.explore.network.run import keep_metrics
    from fincrime_graph.run import active

    dbt.config(materialized="self_written", tags=["matching"])
    dbt.ref("nodes")
    dbt.ref("edges")
    dbt.ref("metrics")
    return keep_metrics(active())
