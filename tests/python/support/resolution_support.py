"""Runs business dates of matching and resolution on a real warehouse, without dbt."""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
from jinja2 import Template
from pyarrow import parquet

from fincrime_graph.graph.types import stable_id
from fincrime_graph.resolve.learned.census import take_census
from fincrime_graph.resolve.learned.reading import Reader
from fincrime_graph.resolve.matching.pipelines import Pipelines
from fincrime_graph.resolve.resolution.explain import explain
from fincrime_graph.resolve.resolution.run import resolve
from fincrime_graph.review import status
from fincrime_graph.review.tables import EXAMINED_COLUMNS
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.queries import no_rows
from fincrime_graph.storage.warehouse.runs import RunRecord
from fincrime_graph.synthetic import Bank
from matching_support import graph, normaliser, score_rulesets, seed, shipped
from names_support import ROOT, load_name_seeds

TEXTS = (
    "customer_type full_name given_name family_name date_of_birth gender national_id phone email address city \
postcode occupation"
)
LISTS = "other_names other_identifiers other_phones other_emails other_addresses"
CUSTOMERS = pa.schema(
    dict.fromkeys(["record_key", *TEXTS.split()], pa.string())
    | dict.fromkeys(LISTS.split(), pa.list_(pa.string()))
)
_SCHEMAS = {"int_pairs_scored": "matching", "rulesets": "config"}
_MEMBERS = f"""select record_key, {stable_id("'customer'", "coalesce(group_key, record_key)")} as entity_id
    from graph.customer left join resolution.groups using (record_key)"""
_MATCHES = Template((ROOT / "models/matching/matches.sql").read_text()).render(
    config=lambda **_: "",
    follows_on=lambda: False,
    ref=lambda name: f"{_SCHEMAS.get(name)}.{name}",
    with_status=lambda _, rows: f"from ({status.matches(f'from {rows}')})",
)


def seeds_with(**changes):
    """The shipped seeds, with other settings for the named rulesets."""
    seeds = shipped()
    return replace(seeds, rulesets=[row | changes.get(row["ruleset"], {}) for row in seeds.rulesets])


@cache
def ordinary(customers):
    with TemporaryDirectory() as folder:
        day = Bank(customers, seed=5).land(Path(folder), 0, ".parquet", ["customers"])
        rows = parquet.read_table(Path(folder, "bank", str(day), "customers.parquet"))
    text = duckdb.from_arrow(rows).select("columns(*)::varchar, 'bank:' || customer_id as record_key")
    return text.to_arrow_table().to_pylist()


def keyed(*records, prefix="case:"):
    return [{"record_key": f"{prefix}{n}"} | record for n, record in enumerate(records)]


class Warehouse:
    def __init__(self, folder, threads=2, runner=None):
        self.folder, self.threads, self.runner = folder, threads, runner

    def run(self, customers, day=1, seeds=None, others=None, verdicts=(), rebuild=False, **variables):
        """Publishes a day of January 2024. `others` has the nodes of other types, `verdicts` (key, key, is_match)."""
        seeds, self.day, self.notices = seeds or shipped(), date(2024, 1, day), []
        with self.open() as draft:
            _load(draft, customers, seeds, others or {})
            draft.con.register("decided", _verdicts(verdicts))
            draft.write_table(
                "review.verdicts", f"{no_rows(EXAMINED_COLUMNS)} union all by name from decided"
            )
            run = Run(draft, None, RunRecord(str(self.day)), Path(), variables, rebuild, self.notices.append)
            run.runner = self.runner
            pairs, _ = score_rulesets(
                draft.con, seeds.enabled(), normaliser(), draft.scratch / "pairs.parquet"
            )
            _store(draft, "matching.int_pairs_scored", pairs.to_arrow_table())
            resolve(run, seeds, "code")
            members = draft.con.sql(_MEMBERS).to_arrow_table()
            _store(draft, "resolution.entity_members", members)
            draft.write_table("matching.matches", _MATCHES)
            draft.folder.publish(draft.manifest)
            self.matches = draft.con.sql("from matching.matches order by all").to_arrow_table().to_pylist()
        self.entities = {row["record_key"]: row["entity_id"] for row in members.to_pylist()}
        return self

    @contextmanager
    def open(self):
        with duckdb.connect() as con, open_draft(con, self.folder, self.day) as draft:
            con.execute(f"set threads = {self.threads}")
            yield draft

    def query(self, sql):
        with self.open() as draft:
            return draft.con.execute(sql).fetchall()

    def explain(self, one, other):
        with self.open() as draft:
            return {section.title: section for section in explain(draft.con, one, other)}

    def together(self, *keys):
        return len({self.entities[key] for key in keys}) == 1

    def match(self, left, right, ruleset="customer_customer"):
        for row in self.matches:
            if (row["ruleset"], row["left_key"], row["right_key"]) == (ruleset, left, right):
                return row | {"evidence": json.loads(row["evidence"])}
        return None


def _load(draft, customers, seeds, others):
    if "config.words" not in draft.tables:
        names = load_name_seeds(duckdb.connect())
        for (name,) in names.sql("select table_name from duckdb_tables()").fetchall():
            _store(draft, f"config.{name}", names.table(f"config.{name}").to_arrow_table())
        for name in ("placeholders", "party_attributes"):
            _store(draft, f"config.{name}", seed(name).to_arrow_table())
        columns = "record_key list_key list category route status evidence".replace(" ", ", null::text as ")
        draft.write_view("matching.screening_hits", f"select 0.0 as score, null::text as {columns} limit 0")
    for name in ("rulesets", "rules", "comparisons"):
        _store(draft, f"config.{name}", pa.Table.from_pylist(getattr(seeds, name), seed(name).arrow().schema))
    pipelines = pa.schema({"pipeline": pa.string(), "sources": pa.string(), "line": pa.int64()})
    _store(draft, "config.pipelines", pa.Table.from_pylist(seeds.pipeline_rows, pipelines))
    draft.con.register("customers", pa.Table.from_pylist(customers, CUSTOMERS))
    draft.write_history(
        "graph.customer",
        f"""select * replace (try_cast(date_of_birth as date) as date_of_birth),
            {stable_id("'customer'", "record_key")} as node_id,
            coalesce(full_name, concat_ws(' ', given_name, family_name)) as name
        from customers""",
        ["node_id"],
    )
    types, rest = ("derived_entity", "external_entity", "external_address"), graph(**others)
    for name in types:
        _store(draft, f"graph.{name}", rest.table(f"graph.{name}").to_arrow_table())
    nodes = [
        f"select '{name}' as node_type, record_key, '' as label from graph.{name}"
        for name in ("customer", *types)
    ]
    draft.write_view("graph.nodes", " union all ".join(nodes))


def _verdicts(pairs):
    keys = dict.fromkeys(["left_type", "left_key", "right_type", "right_key"], pa.string())
    schema = pa.schema(keys | {"is_match": pa.bool_(), "decision_id": pa.int64()})
    rows = [
        ("customer", min(a, b), "customer", max(a, b), same, n + 1) for n, (a, b, same) in enumerate(pairs)
    ]
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def counted(con):
    """Every population, ready to be compared."""
    populations = Reader(con, Pipelines.of([]), {}).read()
    return [
        replace(each, parties=each.parties.counted(take_census(each.parties.terms()))) for each in populations
    ]


def _store(draft, name, rows):
    draft.con.register("stored_rows", rows)
    draft.write_table(name, "from stored_rows")
