"""One row per list entry, with its details and what its remarks say."""


def model(dbt, session):
    from fincrime_graph.ingest.lists.entries import assemble
    from fincrime_graph.run import active

    dbt.config(materialized="stored", tags=["nodes"])
    dbt.ref("list_entries").create_view("entry_rows")
    dbt.ref("list_details").create_view("detail_rows")
    return assemble(session, "entry_rows", "detail_rows", lambda text: active().notice("warning", text))
