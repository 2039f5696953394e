"""Takes one batch from messages to the store."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.fraud import Scorer
from fincrime_graph.detect.stream import offsets
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.intake import Batch, Intake
from fincrime_graph.detect.stream.letters import dead_letters
from fincrime_graph.detect.stream.messages import Decoder, framed
from fincrime_graph.detect.stream.places import with_places
from fincrime_graph.detect.stream.progress import Counts, count
from fincrime_graph.detect.stream.publication import Publication
from fincrime_graph.detect.stream.regular import decode_batch
from fincrime_graph.detect.stream.replica import Replica
from fincrime_graph.detect.stream.scores import OF_TRANSACTION
from fincrime_graph.detect.stream.stopwatch import Stopwatch
from fincrime_graph.detect.stream.store import Kind, Store


@dataclass(frozen=True)
class Stored:
    counts: Counts = field(default_factory=Counts)
    scores: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))


@dataclass
class Batches:
    store: Store
    intake: Intake
    replica: Replica
    publication: Publication
    decoder: Decoder
    scorer: Scorer
    # Schema ids can come in headers only where there is a registry, and reading headers takes time.
    reads_headers: bool
    timed: Stopwatch
    # What else belongs in each transaction. It is given the engine, once that has caught up.
    before: Callable[[Engine], None]

    def take(self, batch: Batch) -> Stored:
        """State, offsets and outbox are stored together or not at all. Raises Fenced."""
        if not batch.messages:
            with self.transaction(batch.positions):
                return Stored()
        with self.timed("decode"):
            if self.reads_headers:
                values = [framed(each.value(), each.headers()) for each in batch.messages]  # type: ignore[arg-type]
            else:
                values = [each.value() for each in batch.messages]
            decoded = decode_batch(values, self.decoder)
            letters = dead_letters(batch.messages, decoded.faults)
        with self.transaction(batch.positions) as engine:
            with self.timed("rules"):
                events, is_kept = self.replica.erased.sift(decoded.events)
                outcome = engine.process(events, batch.partitions[decoded.positions[is_kept]])
            with self.timed("score"):
                is_new = ~outcome.is_duplicate
                fresh = events.filter(is_new) if outcome.duplicates else events
                scores = self.scorer.score(fresh, outcome.history, outcome.is_accepted[is_new])
            kept = fresh.select(list(OF_TRANSACTION))
            scored = pa.table(kept.columns + scores.columns, kept.column_names + scores.column_names)
            counts = Counts(
                messages=len(values),
                events=len(outcome.accepted),
                late=outcome.left_out,
                duplicates=outcome.duplicates,
                dead_letters=len(letters),
                alerts=len(outcome.alerts),
                frauds=int(np.sum(scores["is_fraud"].to_numpy())),
            )
            if len(alerts := outcome.alerts):
                alerts = self._storable(alerts, outcome.accepted, outcome.history)
            outputs = {Kind.alerts: alerts, Kind.scores: scored, Kind.dead_letters: letters}
            # Kafka gives -1 for a message without a timestamp.
            milliseconds = batch.messages[0].timestamp()[1]
            self._save(outcome.accepted, outputs, counts, milliseconds / 1000 if milliseconds > 0 else None)
        return Stored(counts, scores["score"].to_numpy())

    def flush(self) -> None:
        """Within a transaction."""
        if len(alerts := self.replica.engine.flush()):
            self._save(None, {Kind.alerts: self._storable(alerts)}, Counts(alerts=len(alerts)), None)

    @contextmanager
    def transaction(self, positions: Mapping[int, int]) -> Iterator[Engine]:
        with self.timed("store"), self.store.writing():
            offsets.advance(self.store, self.intake.owner, self.intake.positions, positions)
            self.replica.catch_up()
            self.before(self.replica.engine)
            yield self.replica.engine
        self.intake.positions.update(positions)

    def _storable(self, alerts: pa.Table, *events: pa.Table) -> pa.Table:
        alerts = self.publication.without_erased(alerts, self.replica.erased.ids)
        return with_places(alerts, self.replica.engine.held(alerts), *events)

    def _save(
        self,
        accepted: pa.Table | None,
        outputs: Mapping[Kind, pa.Table],
        counts: Counts,
        received_at: float | None,
    ) -> None:
        sequence = self.replica.save(accepted)
        for kind, table in outputs.items():
            self.store.append(kind, sequence, table)
        if any(map(len, outputs.values())):
            lane = min(self.intake.positions)
            self.store.rows("insert into outbox values (?, ?, ?)", sequence, lane, received_at)
        count(self.store, counts)
