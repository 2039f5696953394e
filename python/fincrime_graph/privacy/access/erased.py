"""Keeps an erased person's name, numbers and address from coming back through the log of reads."""

from pathlib import Path
from typing import NamedTuple

from fincrime_graph.privacy.rights.entries import ERASURE, Mark, digests_of, read_erasures
from fincrime_graph.privacy.rights.phrases import replaced
from fincrime_graph.storage.ledger import START, Position, open_ledger


class Erased(NamedTuple):
    read_to: Position = START
    erasures: int = 0
    digests: frozenset[str] = frozenset()


# By warehouse. A server asks at every request, and then reads only the entries that are new to it.
_known: dict[Path, Erased] = {}


def erased(root: Path) -> Erased:
    """All that have been recorded, carried out or not: a run clears the log long before it publishes."""
    known = _known.get(root, Erased())
    with open_ledger(root) as ledger:
        if (end := ledger.position()) == known.read_to:
            return known
        if not ledger.holds(known.read_to):
            known = Erased()
        if ledger.about(ERASURE, known.read_to.sequence):
            erasures = read_erasures(ledger)
            known = Erased(end, len(erasures), frozenset(digests_of(erasures, Mark.phrase)))
    _known[root] = known = known._replace(read_to=end)
    return known


def without_erased(root: Path, text: str) -> str:
    """The rest stays, or naming someone who was erased would keep any query out of the log."""
    return replaced(text, digests, "[erased]") if text and (digests := erased(root).digests) else text
