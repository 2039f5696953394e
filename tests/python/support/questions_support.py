"""Runs a published question's own SQL on tables made in a test, which is quick enough for property tests."""

from datetime import date, datetime, timedelta

import duckdb
import pyarrow as pa

from fincrime_graph.graph.types import stable_id
from fincrime_graph.privacy.access import open_session
from fincrime_graph.storage.warehouse.mount import create_view, set_business_date

START = datetime(2024, 1, 1)


def payment(number, payer, payee, hours, amount=5000, currency="GBP", **more):
    return {
        "record_key": f"T{number:05}",
        "source_key": payer,
        "target_key": payee,
        "source_type": "account",
        "target_type": "account",
        "ts": START + timedelta(hours=hours),
        "amount": amount,
        "currency": currency,
        "direction": "debit",
        **more,
    }


def payments(*rows):
    return [payment(number, *row) for number, row in enumerate(rows)]


class Bench:
    def __init__(self, warehouse):
        self.con = duckdb.connect(config={"threads": 1})
        set_business_date(self.con, date(2024, 3, 1))
        with open_session(warehouse, None) as session:
            self._tables = tables = session.manifest.tables
            views = ["matching.contacts", *(name for name in tables if name.startswith("questions."))]
            reads = {read for name in views for read in tables[name].reads} - {*views}
            session.show(" ".join(reads))
            self._empty = {name: session.con.sql(f"from {name}").to_arrow_table() for name in reads}
        for name, rows in self._empty.items():
            self.con.execute(f"create schema if not exists {name.partition('.')[0]}")
            self.con.from_arrow(rows if name.startswith("config.") else rows.slice(0, 0)).create(name)
        for name in views:
            create_view(self.con, name, tables[name].query)

    def reset(self):
        for name, rows in self._empty.items():
            self.con.execute(f"delete from {name}")
            if name.startswith("config."):
                self.con.from_arrow(rows).insert_into(name)

    def fill(self, name, rows):
        self.con.execute(f"delete from {name}")
        if not rows:
            return
        columns = dict.fromkeys(column for row in rows for column in row)
        self.con.register(
            "given", pa.table({column: [row.get(column) for row in rows] for column in columns})
        )
        ends = [end for end in ("source", "target") if f"{end}_key" in columns]
        ids = "".join(f", {stable_id(f'{end}_key')} as {end}_node_id" for end in ends)
        self.con.execute(f"insert into {name} by name select *{ids} from given")

    def entities(self, members):
        rows = [{"record_key": key, "entity_id": entity} for key, entity in members.items()]
        self.fill("resolution.entity_members", rows)

    def holdings(self, *pairs):
        self.fill("graph.has_account", [{"source_key": who, "target_key": account} for who, account in pairs])

    def set(self, question, **settings):
        for name, value in settings.items():
            update = "update config.question_settings set value = ? where question = ? and setting = ?"
            assert self.con.execute(update, [value, question, name]).fetchall() == [(1,)]

    def ask(self, question, columns="*"):
        return self.con.execute(f"select {columns} from questions.{question}").fetchall()
