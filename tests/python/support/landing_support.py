"""Runs the load step on a real warehouse without dbt, which would cost seconds for each date."""

import tempfile
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import duckdb
import yaml

from fincrime_graph.ingest.landing.load import load_landing
from fincrime_graph.project.seeds import Seed
from fincrime_graph.run.seeds import load_seed
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.runs import RunRecord

SEEDS = Path(__file__).parents[3] / "seeds" / "sources"
DECLARED = {seed["name"]: seed for seed in yaml.safe_load((SEEDS / "_sources.yml").read_text())["seeds"]}
GRAPH_TYPES = "select 'transaction' as name, 'windowed' as load_type, 'ts' as date_column, 400 as window_days"
D1, D2, D3, D4 = "2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"


@cache
def typed_seed(name, text):
    """The seed as the run's own loader types it."""
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as con:
        path = Path(folder, f"{name}.csv")
        path.write_text(text)
        columns = {column["name"]: {"config": {}} | column for column in DECLARED[name]["columns"]}
        seed = Seed(
            path=path,
            shipped=None,
            file=path.name,
            relation=f"config.{name}",
            columns=columns,
            config=DECLARED[name]["config"],
        )
        with open_draft(con, Path(folder, "warehouse"), date.fromisoformat(D1)) as draft:
            load_seed(draft, seed, "")
            return con.sql(f"from config.{name}").to_arrow_table()


def seed_line(name, **values):
    header = (SEEDS / f"{name}.csv").read_text().splitlines()[0].split(",")
    assert values.keys() <= set(header)
    return ",".join('"' + str(values.get(column, "")).replace('"', '""') + '"' for column in header)


def people(*ids):
    return "customer_id,full_name\n" + "".join(f"{id},Person {id}\n" for id in ids)


def payments(*rows):
    """Each row is an id and an amount."""
    lines = (f"{id},2024-01-02 10:00:00,A1,{amount},EUR\n" for id, amount in rows)
    return "transaction_id,ts,account_id,amount,currency\n" + "".join(lines)


class Bank:
    def __init__(self, root):
        self.landing, self.warehouse = root / "landing", root / "warehouse"
        self.landing.mkdir(parents=True)
        self.seeds = {name: (SEEDS / f"{name}.csv").read_text() for name in DECLARED}
        self.notices = []
        self.con = None

    def land(self, day, file, content, source="bank"):
        path = self.landing / source / day / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def seed(self, name, **values):
        self.seeds[name] += seed_line(name, **values) + "\n"

    def extract(self, table, **settings):
        """Replace the row of one of the bank's tables in source_files.csv."""
        lines = self.seeds["source_files"].splitlines(keepends=True)
        own = (f"bank,{table},", f'"bank","{table}",')
        self.seeds["source_files"] = "".join(line for line in lines if not line.startswith(own))
        row = {"source": "bank", "extract": table, "pattern": table, "input_table": table}
        self.seed("source_files", **row | settings)

    def column(self, table, name, **settings):
        self.seed("source_columns", source="bank", input_table=table, column_name=name, **settings)

    def run(self, day, **options):
        self.notices = []
        with self._draft(day) as draft:
            load_landing(
                SimpleNamespace(
                    draft=draft,
                    record=RunRecord(day),
                    landing=self.landing,
                    full_refresh="full_refresh" in options,
                    option=lambda name: options.get(name, "").split(),
                    flag=lambda name: bool(options.get(name)),
                    notice=lambda kind, message: self.notices.append(f"{kind}: {message}"),
                )
            )
            draft.folder.publish(draft.manifest)
        self.draft = draft
        return self

    def query(self, sql):
        return self.con.execute(sql).fetchall()

    def values(self, table, key, column):
        rows = self.query(f"select {key}, {column} from staging.{table}")
        assert len(rows) == len(dict(rows))
        return dict(rows)

    @property
    def names(self):
        return self.values("customers", "customer_id", "full_name")

    @property
    def amounts(self):
        return self.values("transactions", "transaction_id", "amount")

    @property
    def rejected(self):
        latest = "select line, reason from landing.rejected_rows where business_date = business_date()"
        return dict(self.query(latest))

    def said(self, text):
        return any(text in notice for notice in self.notices)

    @contextmanager
    def _draft(self, day):
        con = duckdb.connect()
        con.execute("create schema config")
        con.execute(f"create table config.graph_types as {GRAPH_TYPES}")
        for name, text in self.seeds.items():
            con.from_arrow(typed_seed(name, text)).create(f"config.{name}")
        with open_draft(con, self.warehouse, date.fromisoformat(day)) as draft:
            yield draft
        self.con = con
