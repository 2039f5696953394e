"""Splink's incremental route: python -m benchmarks.peers.incremental CUSTOMERS.csv STATE CLUSTERS.parquet

The first date trains, and saves the model, its term frequencies, the cleaned records and the matching pairs in
the folder STATE. A later date finds the changed rows by a saved hash, so that it reads one extract and not two,
cleans and scores those alone, changes the state in place, and clusters again.
"""

import sys
from pathlib import Path

import duckdb
from splink import DuckDBAPI, Linker, SettingsCreator

from benchmarks.peers.bank import BANK
from benchmarks.peers.model import read_customers, write_clusters
from fincrime_graph.sql import literal

_HASHED = "select *, hash(extract) as row_hash from extract"
_IDS = "select unique_id, customer_id from state.saved_records"
_TERMS = {
    level["tf_adjustment_column"]
    for comparison in BANK.comparisons
    for level in comparison["comparison_levels"]
    if level["tf_adjustment_column"]
}


def _first_date(con: duckdb.DuckDBPyConnection, model: Path, clusters: Path) -> None:
    con.execute(f"create table customers as {_HASHED}")
    linker = BANK.train(con)
    linker.misc.save_model_to_json(str(model))
    for column in _TERMS:
        frequencies = linker.table_management.compute_tf_table(column)
        con.execute(f"create table state.saved_tf_{column} as from {frequencies.physical_name}")
    pairs = linker.inference.predict(threshold_match_weight=BANK.threshold)
    con.execute(f"""
        create table state.saved_records as
        select cleaned.rowid as unique_id, cleaned.*, row_hash from cleaned join customers using (customer_id);
        create table state.saved_pairs as select unique_id_l, unique_id_r from {pairs.physical_name}""")
    write_clusters(con, linker, pairs, _IDS, clusters)


def _next_date(con: duckdb.DuckDBPyConnection, model: Path, clusters: Path) -> None:
    con.execute(f"""
        create table changes as
        select new.*, old.unique_id as old_id
        from ({_HASHED}) as new full join state.saved_records as old on new.customer_id = old.customer_id
        where new.row_hash is distinct from old.row_hash;

        create view customers as from changes where row_hash is not null;
        create table changed as
        select (select max(unique_id) from state.saved_records) + row_number() over () as unique_id, cleaned.*, row_hash
        from ({BANK.cleaning}) as cleaned join customers using (customer_id);

        delete from state.saved_records where unique_id in (select old_id from changes);
        delete from state.saved_pairs where unique_id_l in (select old_id from changes);
        delete from state.saved_pairs where unique_id_r in (select old_id from changes);
        create view records as from state.saved_records;
        create view pairs as from state.saved_pairs""")
    api = DuckDBAPI(con)
    kept, changed = api.register("records"), api.register("changed")
    linker = Linker(kept, str(model), log_level="ERROR")
    for column in _TERMS:
        con.execute(f"create view tf_{column} as from state.saved_tf_{column}")
        linker.table_management.register_term_frequency_lookup(api.register(f"tf_{column}"), column)
    for found in (
        linker.inference.predict_between(kept, changed, threshold_match_weight=BANK.threshold),
        linker.inference.predict_within(changed, threshold_match_weight=BANK.threshold),
    ):
        con.execute(
            f"insert into state.saved_pairs select unique_id_l, unique_id_r from {found.physical_name}"
        )
    con.execute("insert into state.saved_records from changed")
    # Clustering copies every column of its records, and needs only their ids.
    con.execute("create view ids as select unique_id from state.saved_records")
    clusterer = Linker(api.register("ids"), SettingsCreator("dedupe_only"), log_level="ERROR")
    write_clusters(con, clusterer, api.register("pairs"), _IDS, clusters)


def resolve(customers: Path, state: Path, clusters: Path) -> None:
    state.mkdir(exist_ok=True)
    model = state / "model.json"
    with read_customers(customers, clusters.parent) as con:
        con.execute(
            f"alter view customers rename to extract; attach {literal(state / 'state.duckdb')} as state"
        )
        (_next_date if model.exists() else _first_date)(con, model, clusters)


if __name__ == "__main__":
    resolve(*map(Path, sys.argv[1:]))
