"""A worker's copy of the one engine that all workers share.

The store puts all batches in one order. Before a worker applies the rules to a batch of its own, it takes in the events
that others have stored. So every rule sees every event, however the producer keyed them and whatever links accounts.
"""

import json
from collections.abc import Callable

import pyarrow as pa

from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.erasure import GENERATION, Erased
from fincrime_graph.detect.stream.store import SEQUENCE, Kind, Store
from fincrime_graph.privacy.rights.entries import read_erasures
from fincrime_graph.storage.ledger import open_ledger


class Replica:
    """Call its methods within a transaction of the store."""

    def __init__(self, store: Store, new_engine: Callable[[], Engine]) -> None:
        self._store, self._new_engine = store, new_engine
        self._seen = 0
        self._begin()

    def catch_up(self) -> None:
        if self._store.fact(GENERATION) != self.generation:
            self._begin()
        if (latest := self._store.fact(SEQUENCE) or 0) != self._seen:
            mark = json.loads(self._store.get_bytes(Kind.mark, 0) or b"")
            self.engine.restore(mark, self._store.tables(Kind.events, self._seen))
            self._seen = latest

    def save(self, accepted: pa.Table | None) -> int:
        """Returns the batch's number."""
        self._seen = self._store.next_sequence()
        self._store.put_bytes(Kind.mark, 0, json.dumps(self.engine.mark()).encode())
        if accepted is not None:
            self._store.append(Kind.events, self._seen, accepted)
        return self._seen

    def _begin(self) -> None:
        self.generation = self._store.fact(GENERATION)
        with open_ledger(self._store.folder.root) as ledger:
            self.erased = Erased(read_erasures(ledger))
        self.engine, self._seen = self._new_engine(), 0
