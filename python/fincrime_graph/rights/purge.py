"""Carries out the ledger's new erasures at the start of a run, which then derives everything again.

The person leaves every date as if they had never been there. All of it happens in the draft, so a reader sees
the warehouse before or after, and a run that is killed leaves the work to the next.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from fincrime_graph.access.log import erase_queries
from fincrime_graph.discovery.tables import FILES, FINDINGS
from fincrime_graph.entities.tables import MEMBERS
from fincrime_graph.ledger import open_ledger
from fincrime_graph.rights import values
from fincrime_graph.rights.entries import Erasure, Mark, is_marked, joined, marking, read_erasures
from fincrime_graph.rights.store import Store
from fincrime_graph.rights.withholding import ERASURES, READMISSIONS, erasure_ids
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifier, identifiers, literal, literals
from fincrime_graph.warehouse import queries
from fincrime_graph.warehouse.draft import Draft
from fincrime_graph.warehouse.segments import SegmentWriter, describe

NOTICE = "erasure"
# Hashes of values. They are of no use as of an earlier date, and the run makes them anew.
_DROPPED = ("index.", "matching.census")
# Seeds, counts, and what follows from the ledger.
_UNTOUCHED = ("config.", "landing.", "review.", "matching.models", FILES)
# Tables whose `record_key` is no party's, and may equal one.
_OTHER_KEYS = {
    "graph.account": "account",
    "intermediate.int_accounts_unknown": "account",
    **{f"graph.{name}": name for name in ("transaction", "event", "case", "institution")},
}
_ERASURE_COLUMNS = {
    "erasure_id": "bigint",
    "erased_on": "date",
    "erased_by": "varchar",
    "records": "integer",
    "accounts": "integer",
}
_NO_PARTY = ("edge_key", "case_key", "institution_key")
_ENTITY_IDS = ("entity_id", "retired_id", "last_id")

Condition = Callable[[Mapping[str, str]], str]


def apply_erasures(run: Run) -> bool:
    """Returns whether there were any."""
    draft = run.draft
    if ERASURES not in draft.tables:
        draft.write_table(ERASURES, queries.no_rows(_ERASURE_COLUMNS))
        draft.write_log(READMISSIONS, queries.no_rows({"business_date": "date", "erasure_id": "bigint"}))
    done = erasure_ids(Store(draft.con, draft.folder.root, draft.tables), ERASURES)
    with open_ledger(draft.folder.root) as ledger:
        due = [erasure for erasure in read_erasures(ledger) if erasure.erasure_id not in done]
    # A rebuild beside the warehouse must see what the published date saw.
    if not due or run.option("ledger_until"):
        return False
    with draft.session(), marking(draft.con, due):
        remains = _Purge(draft).run(due[-1].user)
        _record(draft, due)
    # What was derived on those dates took the person into account, so no run may build on it.
    draft.manifest.configurations = dict.fromkeys(draft.manifest.configurations, NOTICE)
    for remainder in remains:
        run.notice(NOTICE, remainder)
    return True


def _record(draft: Draft, erasures: list[Erasure]) -> None:
    def row(erasure: Erasure) -> str:
        counts = (len(erasure.marks.get(kind, [])) for kind in (Mark.customer, Mark.account))
        return f"({literals([erasure.erasure_id, erasure.erased_on, erasure.user, *counts])})"

    rows = ", ".join(map(row, erasures))
    draft.write_table(ERASURES, f"from {ERASURES} union all values {rows}")


def _gone(kind: str, key: str) -> str:
    return f"{key} in (select key from gone where kind = {literal(kind)})"


class _Purge:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.con = draft, draft.con
        self.store = Store(draft.con, draft.folder.root, draft.tables)

    def run(self, user: str) -> list[str]:
        """Returns where the person's values may still be."""
        known = values.identifying(self.store) | self._found_values()
        self._find_keys()
        self._purge_received()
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
        self._erase_texts(own, telling, user)
        return [
            f"{name} has an erased name, number or address in {self._count(name, found & telling):,} rows "
            "that are not known to be the person's."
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
                    select entity_id from {store.current(MEMBERS)} where not {_gone(Mark.customer, "record_key")}
                ) as lives_on
            from {store.versions(MEMBERS)} where {_gone(Mark.customer, "record_key")} and entity_id is not null;

            insert into gone select 'entity', 'entity:' || entity_id from entities""")

    def _purge_received(self) -> None:
        for inflow in (inflow for inflow in self.store.inflows if inflow.is_personal):
            is_doomed = self._doom(inflow.name, inflow.covered(self.store.versions(inflow.name)))
            self._rewrite(inflow.name, is_doomed, inflow.blanks())
            if (lines := inflow.name.replace("received.", "lines.")) in self.draft.tables:
                self._rewrite(lines, is_doomed, {})

    def _purge_derived(self, name: str, own: Collection[str]) -> None:
        """A history loses every version of a row, and the run adds again those that are someone else's."""
        table = self.draft.tables[name]

        def is_theirs(columns: Mapping[str, str]) -> str:
            return " or ".join([*_links(name, columns), values.holds_any(columns, own)])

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

    def _rewrite(self, name: str, is_removed: Condition, blanks: Mapping[str, str]) -> None:
        """Replace the segments that have a row to remove or a value to empty, and no others."""
        table, writer = self.draft.tables[name], SegmentWriter(self.con, self.store.root, name)
        segments = []
        for segment in table.segments:
            rows = f"from {queries.files(self.store.root, [segment])}"
            columns = describe(self.con, rows)
            removed = f"coalesce({is_removed(columns)}, false)"
            emptied = {identifier(column): where for column, where in blanks.items() if column in columns}
            if not self.draft.count(f"{rows} where {' or '.join([removed, *set(emptied.values())])} limit 1"):
                segments.append(segment)
                continue
            replaced = ["_date as _date", *(f"if({where}, null, {c}) as {c}" for c, where in emptied.items())]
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
        names_them = re.compile(values.pattern(own))
        with open_ledger(self.store.root) as ledger:
            found = {entry.sequence for key in keys for entry in ledger.about(key) if entry.text}
            found |= {
                e.sequence for e in ledger.entries() if own and e.text and names_them.search(e.text.lower())
            }
            # Even with nothing found: an attempt that was killed may have left the old text in free pages.
            ledger.erase_text(found, user)
        erase_queries(self.store.root, telling, user)


def _links(name: str, columns: Mapping[str, str]) -> Iterator[str]:
    """The conditions under which a derived row is about the person, by the names of its columns."""
    if name == FINDINGS:
        yield is_marked("normalised", Mark.finding)
    for column, kind in columns.items():
        if column in _ENTITY_IDS and kind == "BIGINT" and name != MEMBERS:
            ended = "where not lives_on" if name.startswith("resolution.") else ""
            yield f"{column} in (select entity_id from entities {ended})"
        elif column.endswith("_key") and kind == "VARCHAR" and not column.endswith(_NO_PARTY):
            yield _key_link(name, column, columns)
        elif column.endswith("_record_key") and kind == "VARCHAR[]":
            yield f"list_has_any({identifier(column)}, (select list(key) from gone where kind = '{Mark.customer}'))"


def _key_link(name: str, column: str, columns: Collection[str]) -> str:
    """Keys of different types can be equal, such as those of customer 1 and account 1."""
    key, its_type = identifier(column), f"{column.removesuffix('_key')}_type"
    if column.endswith("account_key"):
        return _gone(Mark.account, key)
    if its_type in columns and column != "customer_key":
        return f"{joined(identifier(its_type), key)} in (select {joined('kind', 'key')} from gone)"
    if column.endswith("record_key") and name in _OTHER_KEYS:
        return _gone(_OTHER_KEYS[name], key)
    return f"{_gone(Mark.customer, key)} or {_gone(Mark.counterparty, key)}"
