"""Runs the entities step on given records and groups, with no matching and no dbt."""

from contextlib import contextmanager
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa

from dbt_project import ROOT
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.resolve.entities.ids import NODE_ID
from fincrime_graph.resolve.entities.run import keep_entities
from fincrime_graph.review.tables import POSITIONS
from fincrime_graph.run import Run
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.storage.warehouse.runs import RunRecord

NAMES = ["name", "full_name", "given_name", "family_name"]
_TEXTS = ["record_key", *NAMES, "phone", "address", "city", "postcode", "updated_at", "entity_id"]
RECORDS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string()) | {"risk": pa.int32(), "other_phones": pa.list_(pa.string())}
)
PLACEHOLDERS = read_rows(ROOT / "seeds/matching/placeholders.csv", ["placeholder"])
_RULES = dict.fromkeys(["attributes", "rule", "sources", "tie_break"], pa.string()) | {"line": pa.int64()}
_MERGES = pa.schema({"left_key": pa.string(), "right_key": pa.string(), "decision_id": pa.int64()})


def key(name):
    return name if ":" in name else f"bank:{name}"


class Entities:
    def __init__(self, root):
        self.root = root

    def run(self, day, groups, values=None, rules=(), links=(), full_refresh=False, rewind=False):
        """Publishes a day of January 2024. A group is a list of keys, or a word with a letter for each."""
        groups = [
            sorted(map(key, group)) for group in (groups.split() if isinstance(groups, str) else groups)
        ]
        values = {key(name): record for name, record in (values or {}).items()}
        records = [{"record_key": each} | values.get(each, {}) for group in groups for each in group]
        with self._draft(day) as draft:
            if rewind:
                draft.rewind()
            _load(draft, records, groups, rules, links)
            record = RunRecord(str(draft.business_date), configuration_sha256=str(rules))
            keep_entities(Run(draft, None, record, Path(), {}, full_refresh, print))
            draft.manifest.configurations[record.business_date] = str(rules)
            draft.folder.publish(draft.manifest)
            members = draft.con.sql("select record_key, entity_id from resolution.entity_members").fetchall()
        return {record_key.removeprefix("bank:"): entity_id for record_key, entity_id in members}

    def query(self, sql, day=None):
        with connect(self.root, day and date(2024, 1, day), sql) as con:
            return con.execute(sql).fetchall()

    def resolved(self):
        return dict(self.query("select id, entity_id from resolution.entity_ids"))

    @contextmanager
    def _draft(self, day):
        with (
            duckdb.connect() as con,
            open_draft(con, self.root, date(2024, 1, day)) as draft,
            draft.session(),
        ):
            yield draft


def _load(draft, records, groups, rules, links):
    def write(name, rows, key, query="from given"):
        draft.con.register("given", rows)
        draft.write_history(name, query, key)

    customers = f"""
        select {NODE_ID} as node_id, * replace (updated_at::timestamp as updated_at),
            coalesce(name, record_key) as label, split_part(record_key, ':', 1) as source
        from given"""
    write("graph.customer", pa.Table.from_pylist(records, RECORDS), ["node_id"], customers)
    shared = [(each, group[0]) for group in groups if len(group) > 1 for each in group]
    write(
        "resolution.groups",
        _table(shared, dict.fromkeys(["record_key", "group_key"], pa.string())),
        ["record_key"],
    )
    merges = [(key(one), key(other), decision) for one, other, decision in links]
    write("resolution.merges", _table(merges, _MERGES), ["left_key", "right_key"])
    write(
        "config.survival",
        _table([(*(*rule, "latest")[:4], line) for line, rule in enumerate(rules, 2)], _RULES),
        ["line"],
    )
    if "config.sources" not in draft.tables:
        write("config.placeholders", PLACEHOLDERS, ["line"])
        write("config.sources", pa.table({"source": ["bank", "crm", "shop"]}), ["source"])
    with open_ledger(draft.folder.root) as ledger:
        read = ledger.position().sequence
    draft.write_log(
        POSITIONS, f"select date '{draft.business_date}' as business_date, {read}::bigint as sequence"
    )


def _table(rows, schema):
    schema = pa.schema(schema)
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)
