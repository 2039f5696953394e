"""A seeded history of a bank that is large enough for a frozen model, and the decisions made along it."""

import csv
import random
from contextlib import suppress

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.review.desk import Reviewer, position
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.synthetic import Bank
from lists_support import sdn

IDENTITY = [
    "full_name",
    "given_name",
    "family_name",
    "date_of_birth",
    "national_id",
    "phone",
    "email",
    "address",
]
CUSTOMER_PAIRS = """
    select left_key, right_key from matching.matches
    where left_type = 'customer' and right_type = 'customer' and status = '{}' order by all
"""
OPEN_HITS = "select record_key, list_key from matching.screening_hits where status = 'pending' and reopened_by is null"


class Extracts:
    """The generator's days, in which customers also vanish, take another's identity, and come back as they were."""

    def __init__(self, project, seed, customers=1_300):
        self._project, self._dice = project, random.Random(seed)
        self._bank = Bank(customers, seed, transactions=customers, change=0.03)
        self.customers, self._listed = {}, {}
        project.seed("source_files", "bank,changes,changes,customers,delta,,customers,,,,,,,,,")

    def land(self, offset, as_delta=False):
        day = self._bank.land(self._project.landing, offset)
        file = self._project.landing / "bank" / str(day) / "customers.csv"
        with file.open(encoding="utf-8", newline="") as text:
            rows = self._disturbed({row["customer_id"]: row for row in csv.DictReader(text)})
        columns = list(next(iter(rows.values())))
        if as_delta:
            file.unlink()
            changed = [row for id, row in rows.items() if row != self.customers.get(id)]
            deleted = [{"customer_id": id} for id in sorted(self.customers.keys() - rows.keys())]
            self._write(file.with_stem("changes"), columns, changed)
            self._write(file.with_stem("changes_deleted"), ["customer_id"], deleted)
        else:
            self._write(file, columns, list(rows.values()))
        self.customers = rows
        self._list(day)
        return day

    def _disturbed(self, rows):
        people = sorted(id for id, row in rows.items() if row["customer_type"] == "person")
        chosen = self._dice.sample(people, 50)
        for gone in chosen[:20]:
            del rows[gone]
        for one, other in zip(chosen[20:35], chosen[35:], strict=True):
            rows[one] |= {name: rows[other][name] for name in IDENTITY if self._dice.random() < 0.8}
        return rows

    def _list(self, day):
        named = [row for _, row in sorted(self.customers.items()) if row["given_name"] and row["family_name"]]
        for row in self._dice.sample(named, 5):
            self._listed[len(self._listed) + 1] = f"{row['family_name'].upper()}, {row['given_name']}"
        self._project.land("ofac", day, "sdn.csv", sdn(*self._listed.items()).encode())

    def _write(self, file, columns, rows):
        self._dice.shuffle(rows)
        with file.open("w", encoding="utf-8", newline="") as text:
            writer = csv.DictWriter(text, columns)
            writer.writeheader()
            writer.writerows(rows)


class Reviewers:
    """Decides at random, and remembers what the product said that it had recorded."""

    def __init__(self, project, seed):
        self._project, self._dice = project, random.Random(seed)
        self.made, self._cases = [], {}

    def look(self):
        """Choose from what is published now."""
        query = self._project.query
        keys = [key for (key,) in query("select record_key from graph.customer order by all")]
        self._cases = {
            "reject": query(CUSTOMER_PAIRS.format("accepted")),
            "approve": query(CUSTOMER_PAIRS.format("pending")),
            "merge": [self._dice.sample(keys, 2) for _ in range(20)],
            "clear": query("select record_key, list_key from matching.screening_hits order by all"),
        }

    def decide(self, desk):
        by = Reviewer("ana", "Looked at both.", position(self._project.warehouse))
        action = self._dice.choice([*self._cases, "reject", "split", "undo"])
        # One that contradicts an earlier decision is refused.
        with suppress(Refusal):
            if action == "undo":
                standing = [each.decision_id for each in self.made if each.action != "undo"]
                outcome = desk.undo(self._dice.choice(standing or [0]), by)
            elif action == "split":
                outcome = desk.split(self._dice.choice(self._cases["reject"])[:1], by)
            elif self._cases[action]:
                judge = getattr(desk, action.replace("clear", "reject"))
                outcome = judge(*self._dice.choice(self._cases[action]), by)
            else:
                return
            self.made.append(outcome.decision)

    def check(self):
        """Every decision is there, and the published entities obey those on customers."""
        recorded = self._project.query("select decision_id, action from review.decisions order by all")
        assert recorded == [(each.decision_id, each.action) for each in self.made]
        verdicts = {pair: one.is_match for each in self.made for pair, one in each.verdicts.items()}
        entity = dict(self._project.query("select record_key, entity_id from resolution.entity_members"))
        for pair, is_match in verdicts.items():
            if is_match is not None and pair.left_key in entity and pair.right_key in entity:
                assert (entity[pair.left_key] == entity[pair.right_key]) == is_match, pair
        cleared = {
            (pair.left_key, pair.right_key) for pair, is_match in verdicts.items() if is_match is False
        }
        assert not cleared & set(self._project.query(OPEN_HITS))


def stored_rows(project):
    """A digest of every version of every stored row, by table. Which run loaded a file is left out."""
    with Folder(project.warehouse).reading() as manifest, duckdb.connect() as con:
        return {
            name: con.execute(
                f"""select count(*), sum(hash(stored))
                from (
                    select columns(lambda name: name <> 'run_id') from ({_every_version(project.warehouse, table)})
                ) as stored"""
            ).fetchall()
            for name, table in manifest.tables.items()
            if table.segments
        }


def _every_version(root, table):
    return queries.versions(root, table) if table.kind == "history" else queries.current(root, table)
