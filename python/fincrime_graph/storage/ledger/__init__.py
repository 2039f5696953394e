"""What people and runs have decided: entries that are only ever added, each chained to the last by a hash."""

from fincrime_graph.storage.ledger.chain import START, Entry, NewEntry, Position
from fincrime_graph.storage.ledger.store import Ledger, open_ledger

__all__ = ["START", "Entry", "Ledger", "NewEntry", "Position", "open_ledger"]
