"""Carries out the ledger's new erasures at the start of a run, which then derives everything again.

The person leaves every date as if they had never been there. All of it happens in the draft, so a reader sees
the warehouse before or after, and a run that is killed leaves the work to the next.
"""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import pyarrow as pa

from fincrime_graph.detect.stream.erasure import erase_from_stream
from fincrime_graph.ingest.documents.envelope import SHARED_TEXTS
from fincrime_graph.ingest.documents.inbox import erase_parties
from fincrime_graph.privacy.access.log import erase_queries, erase_queries_if
from fincrime_graph.privacy.discovery.tables import FILES, FINDINGS, SUBJECT_FINDINGS
from fincrime_graph.privacy.rights import phrases, values
from fincrime_graph.privacy.rights.entries import (
    Erasure,
    Mark,
    digests_of,
    is_marked,
    joined,
    marking,
    read_erasures,
)
from fincrime_graph.privacy.rights.links import is_gone, links
from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.privacy.rights.withholding import ERASURES, READMISSIONS, erasure_ids
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers, literals, registered
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.segments import SegmentWriter, describe

NOTICE = "erasure"
# Hashes and counts of values. They are of no use as of an earlier date, and the run makes them anew.
_DROPPED = ("index.", "matching.census", "intermediate.int_legs_counted")
# Seeds, counts, and what follows from the ledger.
_UNTOUCHED = ("config.", "landing.", "review.", "matching.models", FILES)
_ERASURE_COLUMNS = {
    "erasure_id": "bigint",
    "erased_on": "date",
    "erased_by": "varchar",
    "records": "integer",
    "accounts": "integer",
}
_PATHS = {FILES: ["file"], FINDINGS: ["file", "landed_file"], SUBJECT_FINDINGS: ["file"]}

Condition = Callable[[Mapping[str, str]], str]


def apply_erasures(run: Run) -> bool:
    """Returns whether there were any."""
    draft = run.draft
    if ERASURES not in draft.tables:
        draft.write_table(ERASURES, queries.no_rows(_ERASURE_COLUMNS))
        draft.write_log(READMISSIONS, queries.no_rows({"business_date": "date", "erasure_id": "bigint"}))
    done = erasure_ids(Store.of(draft), ERASURES)
    with open_ledger(draft.folder.root) as ledger:
        due = [erasure for erasure in read_erasures(ledger) if erasure.erasure_id not in done]
    # A rebuild beside the warehouse must see what the published date saw.
    if not due or run.option("ledger_until"):
        return False
    with draft.session(), marking(draft.con, due):
        erase_parties(draft.folder.root, due, _their_documents(draft), due[-1].user)
        erase_from_stream(draft.folder.root, due)
        remains = _Purge(draft, digests_of(due, Mark.phrase)).run(due[-1].user)
        _record(draft, due)
    # What was derived on those dates took the person into account, so no run may build on it.
    draft.manifest.configurations = dict.fromkeys(draft.manifest.configurations, NOTICE)
    for remainder in remains:
        run.notice(NOTICE, remainder)
    return True


def _their_documents(draft: Draft) -> set[str]:
    store = Store.of(draft)
    kept = [
        each.covered(store.versions(each.name)) for each in store.inflows if each.input_table == "documents"
    ]
    return {sha256 for rows in kept for sha256 in store.column(f"select sha256 from {rows}")}


def _record(draft: Draft, erasures: list[Erasure]) -> None:
    def row(erasure: Erasure) -> str:
        counts = (len(erasure.marks.get(kind, [])) for kind in (Mark.customer, Mark.account))
        return f"({literals([erasure.erasure_id, erasure.erased_on, erasure.user, *counts])})"

    rows = ", ".join(map(row, erasures))
    draft.write_table(ERASURES, f"from {ERASURES} union all values {rows}")


class _Purge:
    def __init__(self, draft: Draft, digests: Collection[str]) -> None:
        self.draft, self.con, self.digests = draft, draft.con, digests
        self.store = Store.of(draft)

    def run(self, user: str) -> list[str]:
        """Returns where the person's values may still be."""
        known = values.identifying(self.store) | self._found_values()
        born = values.birth_dates(self.store)
        self._find_keys()
        self._purge_received()
        for name in _PATHS.keys() & self.draft.tables.keys():
            self._strike_out(name, _PATHS[name], phrases.renamed)
        elsewhere = {
            name: values.present(self.store, name, known)
            for name in self.draft.tables
            if name.startswith(("received.", "config.", "landing.files", FILES))
        }
        # A derived row can only have had these from the person. A namesake's or a housemate's must stay.
        own = known.difference(*(found for name, found in elsewhere.items() if name.startswith("received.")))
        for name, table in list(self.draft.tables.items()):
            if name.startswith(_DROPPED):
                self.draft.drop(name)
            elif table.kind != "view" and not name.startswith(("received.", "lines.", *_UNTOUCHED)):
                self._purge_derived(name, own)
        # A last name alone is many people's.
        telling = own | {value for value in known if not value.isalpha()}
        self._erase_texts(own | born, telling | born, user)
        return [
            f"{name} has an erased name, number or address in rows that are not known to be the person's: "
            f"{self._count(name, found & telling):,}."
            for name, found in elsewhere.items()
            if found & telling
        ]

    def _count(self, name: str, found: Collection[str]) -> int:
        holds = values.holds_any(self.draft.tables[name].columns, found)
        return self.draft.count(f"from {self.store.versions(name)} where {holds}")

    def _found_values(self) -> set[str]:
        if FINDINGS not in self.draft.tables:
            return set()
        rows = f"{self.store.versions(FINDINGS)} where {is_marked('normalised', Mark.finding)}"
        query = f"select lower(value) from {rows}"
        return {value for value in self.store.column(query) if len(value) >= values.SHORTEST}

    def _find_keys(self) -> None:
        """Leaves the temporary table `gone`, with the keys that the digests stand for."""
        store = self.store

        def marked(kind: Mark, rows: str, key: str) -> str:
            return f"select '{kind}' as kind, {key} as key from {rows} where {is_marked(key, kind)}"

        payment = joined("record_key", "account_key")
        self.con.execute(f"""
            create temporary table gone as
            {marked(Mark.customer, store.versions(MEMBERS), "record_key")}
            union {marked(Mark.account, store.received("accounts"), "record_key")}
            union {marked(Mark.counterparty, store.versions("graph.derived_entity"), "record_key")}
            union select 'transaction', record_key from {store.received("transactions")}
                where {is_marked(payment, Mark.payment, Mark.joint_payment)};

            -- An entity that others are in now keeps its id, and loses its past.
            create temporary table entities as
            select distinct
                entity_id,
                entity_id in (
                    select entity_id from {store.current(MEMBERS)} where not {is_gone(Mark.customer, "record_key")}
                ) as lives_on
            from {store.versions(MEMBERS)} where {is_gone(Mark.customer, "record_key")} and entity_id is not null;

            insert into gone select 'entity', 'entity:' || entity_id from entities""")

    def _purge_received(self) -> None:
        for inflow in (inflow for inflow in self.store.inflows if inflow.is_personal):
            is_doomed = self._doom(inflow.name, inflow.covered(self.store.versions(inflow.name)))
            self._rewrite(
                inflow.name, is_doomed, {c: (where, "null") for c, where in inflow.blanks().items()}
            )
            if inflow.input_table == "documents":
                self._strike_out(inflow.name, SHARED_TEXTS, phrases.replaced)
            if (lines := inflow.name.replace("received.", "lines.")) in self.draft.tables:
                self._rewrite(lines, is_doomed, {})

    def _strike_out(
        self, name: str, columns: Collection[str], strike: Callable[[str, Collection[str]], str]
    ) -> None:
        """Take the person's values out of some texts of rows that stay."""
        texts = f"select distinct unnest([{identifiers(columns)}]) from {self.store.versions(name)}"
        struck = {
            old: new for old in self.store.column(texts) if old and (new := strike(old, self.digests)) != old
        }
        if struck:
            changes = {
                c: (f"{c} in (select old from _struck)", f"(select new from _struck where old = {c})")
                for c in columns
            }
            with registered(self.con, _struck=pa.table({"old": [*struck], "new": [*struck.values()]})):
                self._rewrite(name, lambda _: "false", changes)

    def _purge_derived(self, name: str, own: Collection[str]) -> None:
        """A history loses every version of a row, and the run adds again those that are someone else's."""
        table = self.draft.tables[name]

        def is_theirs(columns: Mapping[str, str]) -> str:
            # A file that is named after the person can hold other people's findings.
            texts = {column: kind for column, kind in columns.items() if column not in _PATHS.get(name, [])}
            return " or ".join([*links(name, columns), values.holds_any(texts, own)])

        if table.kind == "history" and table.segments:
            segments = queries.files(self.store.root, table.segments)
            theirs = f"{segments} where {is_theirs(describe(self.con, f'from {segments}'))}"
            self._rewrite(name, self._doom(name, theirs), {})
        else:
            self._rewrite(name, is_theirs, {})
        self.draft.tables[name] = replace(self.draft.tables[name], fingerprint="")

    def _doom(self, name: str, rows: str) -> Condition:
        """The condition on any version of these rows of a history table. It holds until the next call."""
        key = joined(identifiers(self.draft.tables[name].key))
        self.con.execute(f"create or replace temporary table doomed as select distinct {key} from {rows}")
        return lambda _: f"{key} in (from doomed)"

    def _rewrite(self, name: str, is_removed: Condition, changes: Mapping[str, tuple[str, str]]) -> None:
        """Replace the segments that have a row to remove or a value to change, and no others.

        `changes` gives for a column the condition and the new value.
        """
        table, writer = self.draft.tables[name], SegmentWriter(self.con, self.store.root, name)
        segments = []
        for segment in table.segments:
            rows = f"from {queries.files(self.store.root, [segment])}"
            columns = describe(self.con, rows)
            removed = f"coalesce({is_removed(columns)}, false)"
            changed = {identifier(column): change for column, change in changes.items() if column in columns}
            conditions = {removed, *(where for where, _ in changed.values())}
            if not self.draft.count(f"{rows} where {' or '.join(conditions)} limit 1"):
                segments.append(segment)
                continue
            replaced = [
                "_date as _date",
                *(f"if({where}, {new}, {c}) as {c}" for c, (where, new) in changed.items()),
            ]
            segments += [
                replace(new, archived=segment.archived, closes=min(new.closes, segment.closes))
                for new in writer.write(
                    f"select * replace ({', '.join(replaced)}) {rows} where not {removed}"
                )
            ]
        if segments != table.segments:
            self.draft.put(name, replace(table, segments=segments))

    def _erase_texts(self, own: Collection[str], telling: Collection[str], user: str) -> None:
        """The reasons given for decisions on the person, and any reason or logged query that names them."""
        keys = self.store.column(
            f"select key from gone where kind in ('{Mark.customer}', '{Mark.counterparty}')"
        )
        pattern = re.compile(values.pattern(own))

        def names_them(text: str) -> bool:
            return bool(own and pattern.search(text.lower())) or any(phrases.mentions(text, self.digests))

        with open_ledger(self.store.root) as ledger:
            found = {entry.sequence for key in keys for entry in ledger.about(key) if entry.text}
            found |= {e.sequence for e in ledger.entries() if e.text and names_them(e.text)}
            # Even with nothing found: an attempt that was killed may have left the old text in free pages.
            ledger.erase_text(found, user)
        erase_queries(self.store.root, telling, user)
        erase_queries_if(self.store.root, names_them, user)
