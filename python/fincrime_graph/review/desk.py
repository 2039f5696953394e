"""Takes decisions. Each is checked and recorded under the ledger's lock, and never waits for a run."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.review import checks, tables
from fincrime_graph.review.checks import Conflict as Conflict
from fincrime_graph.review.checks import Reviewer as Reviewer
from fincrime_graph.review.entries import Action, Book, Decision, Pair, Verdict, Verdicts
from fincrime_graph.review.pairs import Finder, Publication, tables_read
from fincrime_graph.storage.ledger import Ledger, open_ledger
from fincrime_graph.storage.ledger.store import RESTORE
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.reader import published
from fincrime_graph.storage.warehouse.runs import now

MOST_PAIRS = 1_000


@dataclass(frozen=True)
class Outcome:
    decision: Decision
    # The decisions whose verdicts it replaced.
    superseded: list[int]


def position(root: Path) -> int:
    """Note this before showing a pair, and give it back as `looked_at`."""
    with open_ledger(root) as ledger:
        return ledger.position().sequence


@contextmanager
def open_desk(root: Path) -> Iterator["Desk"]:
    with duckdb.connect() as con, published(con, root, query=tables_read(), decisions=False) as manifest:
        if not manifest.business_date:
            raise Refusal(f"Nothing is published in {root}. Run a business date first, or set FCG_WAREHOUSE.")
        yield Desk(con, root, manifest)


class Desk:
    """Decides on the records of one publication. It can be kept, and shared between threads."""

    def __init__(self, con: duckdb.DuckDBPyConnection, root: Path, manifest: Manifest) -> None:
        self._root = root
        self._publication = Publication(con, root, manifest)
        self._read = tables.positions_read(con, root, manifest)[-1]

    def prepare(self, find: Finder) -> None:
        """For a desk that is kept: spares decisions a pass over the files."""
        self._publication.prepare(find)

    def approve(self, one: str, other: str, by: Reviewer) -> Outcome:
        return self._judge("approve", self._publication.pair(one, other), by)

    def reject(self, one: str, other: str, by: Reviewer) -> Outcome:
        return self._judge("reject", self._publication.pair(one, other), by)

    def merge(self, one: str, other: str, by: Reviewer) -> Outcome:
        """Approve the two records, and each with every other record of its entity."""
        if not (pair := self._publication.pair(one, other)).is_of_customers:
            raise Refusal("Only customers merge. To link other nodes, approve the pair.")
        with self._writing() as ledger:
            book, pairs = Book(ledger), {pair}
            ours, theirs = self._entity(book, one), self._entity(book, other)
            # Only a run can tell what is left of such an entity, and its old members must not be approved again.
            if undone := [n for keys in (ours, theirs) for n in book.undone_since(self._read.sequence, keys)]:
                raise Refusal(
                    f"Decision {undone[0]} joined records of one of these entities, and was undone after the last "
                    "run. Nothing was recorded. Run the date again first, or use fcg review approve."
                )
            pairs |= {Pair.of_customers(one, key) for key in ours - {one}}
            pairs |= {Pair.of_customers(other, key) for key in theirs - ours - {other}}
            return self._record(ledger, _new("merge", pair, by, self._verdicts(pairs, True)), by)

    def split(self, keys: Collection[str], by: Reviewer) -> Outcome:
        """Reject each of these records with every other record of their entity."""
        part = set(keys)
        if not part or self._publication.customers(part) != part:
            raise Refusal(
                "Name the records to take out by the keys of published customers, such as bank:C001."
            )
        with self._writing() as ledger:
            entity = self._entity(Book(ledger), min(part))
            if not part <= entity:
                raise Refusal("These records are not in one entity. Split one entity at a time.")
            if not (rest := entity - part):
                raise Refusal("The entity has no other records, so there is nothing to split these from.")
            verdicts = self._verdicts(
                {Pair.of_customers(one, other) for one in part for other in rest}, False
            )
            decision = _new("split", Pair.of_customers(min(part), min(rest)), by, verdicts)
            return self._record(ledger, replace(decision, keys=sorted(part)), by)

    def undo(self, number: int, by: Reviewer) -> Outcome:
        """Put back what a decision replaced, wherever it still stands, or withdraw a proposal."""
        with self._writing() as ledger:
            book = Book(ledger)
            target = checks.visible_decision(book, number, by)
            keys = {pair.left_key for pair in target.verdicts}
            earlier = book.standing(keys, before=number)
            verdicts = {
                pair: earlier.get(pair, Verdict())
                for pair, verdict in book.standing(keys).items()
                if verdict.decision_id == number
            }
            if target.action == "undo" and not target.is_proposal:
                raise Refusal(f"Decision {number} is an undo. Make the decision again in its place.")
            if not verdicts and not (target.is_proposal and book.last(target.pair) == target):
                raise Refusal(f"Decision {number} no longer stands, so there is nothing to undo.")
            return self._record(ledger, replace(_new("undo", target.pair, by, verdicts), undoes=number), by)

    def pair(self, one: str, other: str) -> Pair:
        return self._publication.pair(one, other)

    def second(self, number: int, by: Reviewer) -> Outcome:
        """Give the command of a proposal again, as the second person."""
        with open_ledger(self._root) as ledger:
            book = Book(ledger)
            proposal = checks.visible_decision(book, number, by)
            if not (proposal.is_proposal and book.last(proposal.pair) == proposal):
                raise Conflict(f"Decision {number} no longer awaits a second person. Nothing was recorded.")
        by = replace(by, looked_at=number)
        if proposal.undoes:
            return self.undo(proposal.undoes, by)
        if proposal.action == "split":
            return self.split(proposal.keys, by)
        if proposal.action == "merge":
            return self.merge(proposal.pair.left_key, proposal.pair.right_key, by)
        return self._judge(proposal.action, proposal.pair, by)

    def _judge(self, action: Action, pair: Pair, by: Reviewer) -> Outcome:
        decision = _new(action, pair, by, self._verdicts({pair}, action == "approve"))
        with self._writing() as ledger:
            return self._record(ledger, decision, by)

    @contextmanager
    def _writing(self) -> Iterator[Ledger]:
        with open_ledger(self._root, create=True) as ledger, ledger.writing():
            if losses := ledger.losses([self._read]):
                raise Refusal(f"{losses[0]} {RESTORE}")
            yield ledger

    def _verdicts(self, pairs: Collection[Pair], is_match: bool) -> Verdicts:
        if len(pairs) > MOST_PAIRS:
            raise Refusal(
                f"This would decide {len(pairs):,} pairs; the limit is {MOST_PAIRS:,}. Use fcg import."
            )
        return self._publication.verdicts(pairs, is_match)

    def _entity(self, book: Book, key: str) -> set[str]:
        """The record's published entity, with what has been approved and rejected since."""
        members: set[str] = set()
        parted: set[str] = set()
        found = {key}
        while found:
            verdicts = book.chained(found, {})
            found |= {end for pair, one in verdicts.items() if one.is_match for end in pair.subjects}
            if not members:
                parted = {end for pair in verdicts for end in pair.subjects} - found
            members |= found
            found = self._publication.grouped_with(found) - members - parted
        return members

    def _record(self, ledger: Ledger, decision: Decision, by: Reviewer) -> Outcome:
        book = Book(ledger)
        checks.refuse_unseen(decision, by)
        checks.refuse_conflicts(book, decision, by)
        checks.refuse_contradictions(book, decision.verdicts)
        if decision.verdicts and self._publication.needs_two(decision.action, decision.pair):
            decision = checks.proposed_or_seconded(decision, book.last(decision.pair))
        standing = book.standing({pair.left_key for pair in decision.verdicts})
        superseded = {standing[pair].decision_id or 0 for pair in decision.verdicts if pair in standing}
        number = ledger.append([decision.to_entry()]).sequence
        return Outcome(replace(decision, decision_id=number), sorted(superseded))


def _new(action: Action, pair: Pair, by: Reviewer, verdicts: Verdicts) -> Decision:
    return Decision(action, pair, by.user.strip(), now(), by.reason.strip(), verdicts)
