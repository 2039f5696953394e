"""Loads what has landed. One row per input table and source that has received files."""

from fincrime_graph.ingest.landing.load import load_landing
from fincrime_graph.run import active


def model(dbt, session):
    # A `table` is built by every run. dbt cannot see the landing folder, so this must never be skipped.
    dbt.config(materialized="table")
    dbt.ref("sources_checked")
    dbt.ref("source_tables")
    dbt.ref("document_paths")
    load_landing(active())
    return session.sql(
        "select source, input_table, max(folder_date) as newest_date from landing.files group by all"
    )
