"""Runs a peer, from a customers file to clusters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import duckdb

from benchmarks.peers.levels import Comparison
from fincrime_graph.sql import literal


def read_customers(customers: Path, scratch: Path) -> duckdb.DuckDBPyConnection:
    con = duckdb.connect(config={"temp_directory": str(scratch / "spill")})
    con.execute(f"create view customers as from read_csv({literal(customers)}, all_varchar = true)")
    return con


def write_clusters(con: duckdb.DuckDBPyConnection, linker: Any, pairs: Any, ids: str, clusters: Path) -> None:
    found = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs)
    con.sql(
        f"""select ids.customer_id, found.cluster_id as entity_id
        from {found.physical_name} as found inner join ({ids}) as ids using (unique_id)"""
    ).write_parquet(str(clusters))


@dataclass(frozen=True)
class Peer(ABC):
    # A change of threshold that is large enough to show.
    STEP: ClassVar[float]
    threshold: float

    @abstractmethod
    def resolve(self, customers: Path, clusters: Path) -> None:
        """Write `customer_id` and `entity_id` to a Parquet file."""


@dataclass(frozen=True)
class Splink(Peer):
    """`threshold` is a match weight. A blocking rule is SQL expressions that must all agree."""

    STEP = 1
    cleaning: str
    comparisons: Sequence[Comparison]
    blocking: Sequence[Sequence[str]]
    # The chance that two random records match.
    prior: float
    training: Sequence[Sequence[str]]
    random_pairs: float = 2e6
    training_pairs: float | None = None

    def train(self, con: duckdb.DuckDBPyConnection) -> Any:
        from splink import DuckDBAPI, Linker, SettingsCreator, block_on

        con.execute(f"create table cleaned as {self.cleaning}")
        # Splink joins and clusters faster on integers.
        con.execute("create view records as select rowid as unique_id, * exclude (customer_id) from cleaned")
        settings = SettingsCreator(
            link_type="dedupe_only",
            comparisons=list(self.comparisons),
            blocking_rules_to_generate_predictions=[block_on(*rule) for rule in self.blocking],
            probability_two_random_records_match=self.prior,
            retain_matching_columns=False,
        )
        linker = Linker(DuckDBAPI(con).register("records"), settings, log_level="ERROR")
        linker.training.estimate_u_using_random_sampling(max_pairs=self.random_pairs, seed=1)
        for rule in self.training:
            linker.training.estimate_parameters_using_expectation_maximisation(
                block_on(*rule), estimate_without_term_frequencies=True, max_pairs=self.training_pairs
            )
        return linker

    def resolve(self, customers: Path, clusters: Path) -> None:
        with read_customers(customers, clusters.parent) as con:
            linker = self.train(con)
            pairs = linker.inference.predict(threshold_match_weight=self.threshold)
            write_clusters(
                con, linker, pairs, "select rowid as unique_id, customer_id from cleaned", clusters
            )


@dataclass(frozen=True)
class JaroWinkler(Peer):
    """Joins every two names that are at least `threshold` alike."""

    STEP = 0.01

    def resolve(self, customers: Path, clusters: Path) -> None:
        import pyarrow as pa
        from pyarrow import parquet
        from rapidfuzz import distance, process
        from scipy.sparse.csgraph import connected_components

        with read_customers(customers, clusters.parent) as con:
            rows = con.sql("select customer_id, full_name from customers").fetchall()
        ids, names = zip(*rows, strict=True)
        alike = process.cdist(names, names, scorer=distance.JaroWinkler.similarity) >= self.threshold
        _, entities = connected_components(alike, directed=False)
        parquet.write_table(pa.table({"customer_id": ids, "entity_id": entities}), clusters)
