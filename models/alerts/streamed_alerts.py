"""One row per alert that the stream has raised, under the business date whose run took it in."""


def model(dbt, session):
    from fincrime_graph.detect.monitoring.run import take_streamed
    from fincrime_graph.run import active

    dbt.config(materialized="self_written", tags=["nodes"])
    dbt.ref("landed")
    return take_streamed(active().draft)
