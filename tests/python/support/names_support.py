"""The shipped name seeds, without a dbt run."""

from functools import cache
from pathlib import Path

import duckdb

from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.names.lexicon import SEEDS, Lexicon

ROOT = Path(__file__).parents[3]


def load_name_seeds(con):
    """Creates the `config` tables that `Lexicon.read` needs."""
    con.execute("create schema if not exists config")
    for seed in SEEDS:
        (path,) = ROOT.glob(f"seeds/*/{seed}.csv")
        columns = path.read_text(encoding="utf-8").partition("\n")[0].split(",")
        con.from_arrow(read_rows(path, columns)).create(f"config.{seed}")
    return con


@cache
def lexicon():
    return Lexicon.read(load_name_seeds(duckdb.connect()))
