"""`fcg stream run`: a worker's start, its loop and its end. See docs/reference/kafka.md."""

import logging
import threading
import time
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
from confluent_kafka import KafkaException

from fincrime_graph.detect.fraud import open_scorer
from fincrime_graph.detect.monitoring.rules import Rule, read_rules
from fincrime_graph.detect.stream import continuity, offsets, pace, upkeep
from fincrime_graph.detect.stream.batches import Batches
from fincrime_graph.detect.stream.broker import Broker
from fincrime_graph.detect.stream.engine import Engine
from fincrime_graph.detect.stream.enrich import Enricher
from fincrime_graph.detect.stream.intake import Batch, Intake
from fincrime_graph.detect.stream.letters import Letters, Parcel
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.metrics import Metrics
from fincrime_graph.detect.stream.outbox import Sender
from fincrime_graph.detect.stream.passing import reason
from fincrime_graph.detect.stream.progress import note_lag
from fincrime_graph.detect.stream.publication import Publication
from fincrime_graph.detect.stream.replica import Replica
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.stopwatch import Stopwatch
from fincrime_graph.detect.stream.store import Kind, open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.storage.warehouse.folder import Folder

START_SECONDS, STOP_SECONDS = 20, 10
# For a cluster that answers but is not ready, as during an election.
READY_SECONDS = 120
# For the watch, whose answer is of no use when it is old.
ANSWER_SECONDS = 3
TEND_SECONDS = 1
# Between two complaints of one rule.
COMPLAIN_SECONDS = 60
# With more batches in the outbox, nothing is read: Kafka is the better place for a backlog.
MOST_UNSENT = 200

_log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Ends a wait for Kafka or the schema registry. A batch is read again by whoever comes next."""


def run(
    project: Path, root: Path, settings: Settings, stop: threading.Event, accept_gap: bool = False
) -> None:
    """Works until `stop` is set. Call it from any one thread."""
    settings.check()
    with ExitStack() as stack, suppress(_Stopped):
        worker = Worker(project, root, settings, stop, accept_gap, stack)
        with suppress(_Stopped):
            while not stop.is_set():
                worker.step()
        worker.finish()


def _found_warehouse(root: Path) -> None:
    """So that scores can be queried before any date has run. Whoever else holds the lock does the same."""
    if not (folder := Folder(root)).runs.is_dir():
        with suppress(Refusal), folder.locked():
            pass


class Worker:
    def __init__(
        self,
        project: Path,
        root: Path,
        settings: Settings,
        stop: threading.Event,
        accept_gap: bool,
        stack: ExitStack,
    ) -> None:
        self._settings, self._stop = settings, stop
        self._rules, self._scorer = read_rules(project), open_scorer(settings)
        decoder = Decoder(settings.registry_url or None, project, self._pause)
        self._metrics = Metrics(rule.name for rule in self._rules)
        self._quiet_until: dict[str, float] = {}
        if settings.metrics_port:
            stack.enter_context(self._metrics.serving(settings.metrics_port, settings.metrics_host))
        _found_warehouse(root)
        self._store = store = stack.enter_context(open_store(root, create=True))
        self._publication = stack.enter_context(closing(Publication(project, root, self._rules)))
        self._enricher = stack.enter_context(Enricher(root, settings.user))
        self._watch = self._watching(accept_gap, stack)
        with store.reading():
            self._replica = Replica(store, self._new_engine)
            self._replica.catch_up()
        self._intake = stack.enter_context(closing(Intake(store, settings)))
        letters = Letters(settings, self._enricher.enrich)
        self._sender = Sender(root, settings, self._intake.owner, letters, self._note_sent)
        self._sender.start()
        stack.callback(self._sender.stop, STOP_SECONDS)
        self._timed, self._pace = Stopwatch(), pace.Pace(settings)
        has_registry = bool(settings.registry_url)
        self._batches = Batches(
            store,
            self._intake,
            self._replica,
            self._publication,
            decoder,
            self._scorer,
            has_registry,
            self._timed,
            self._prepare,
        )
        self._tended_at, self._messages, self._cpu_at_start = 0.0, 0, time.process_time()

    def step(self) -> None:
        try:
            with self._timed("read"):
                batch = self._intake.read(self._pace.most, self._pace.wait)
            self._take(batch)
            if time.monotonic() - self._tended_at >= TEND_SECONDS:
                with self._timed("upkeep"):
                    self._tend()
            self._sender.wake()
        except offsets.Fenced:
            _log.warning("Another worker has taken this one's partitions. Nothing was stored. Joining again.")
            self._intake.rejoin()

    def finish(self) -> None:
        self._sender.stop(STOP_SECONDS)
        self._intake.report()
        with self._store.writing():
            self._sender.clear_sent(self._store)
            self._store.rows("delete from facts where name = ?", f"worker {self._intake.owner}")
        stages = self._timed.seconds | self._sender.timed.seconds
        stages["other"] = time.process_time() - self._cpu_at_start - sum(stages.values())
        spent = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items())
        _log.info("Stopped after %d messages. CPU seconds: %s.", self._messages, spent)

    def _watching(self, accept_gap: bool, stack: ExitStack) -> continuity.Watch:
        settings = self._settings
        with closing(Broker(settings, START_SECONDS, READY_SECONDS, self._pause)) as broker:
            broker.reach()
            try:
                topic = continuity.begin(self._store, broker, settings, accept_gap)
                broker.create_outputs(len(topic.partitions))
            except KafkaException as error:
                raise Refusal(
                    f"Kafka at {settings.brokers} cannot be used: {reason(error)}. "
                    "Check the cluster and this worker's rights on it, and start again."
                ) from None
        with self._store.writing():
            offsets.note_partitions(self._store, topic.partitions)
        watch = continuity.Watch(Broker(settings, ANSWER_SECONDS), settings, topic, self._store.fact("id"))
        watch.start()
        stack.callback(watch.stop, STOP_SECONDS)
        return watch

    def _new_engine(self) -> Engine:
        lateness = timedelta(seconds=self._settings.lateness_seconds)
        con, history = self._publication.current.con, self._scorer.look_back
        return Engine(self._rules, con, lateness, history, on_failure=self._note_failure)

    def _take(self, batch: Batch) -> None:
        started = time.monotonic()
        stored = self._batches.take(batch) if batch.positions else None
        seconds = time.monotonic() - started
        self._pace.note(len(batch.messages), seconds)
        if stored and batch.messages:
            counts = {name: n for name, n in vars(stored.counts).items() if name not in ("alerts", "frauds")}
            self._metrics.batch(**counts, seconds=seconds)
            self._metrics.scored(stored.scores, stored.counts.frauds)
            self._messages += len(batch.messages)

    def _prepare(self, engine: Engine) -> None:
        """Within every transaction."""
        self._sender.clear_sent(self._store)
        positions = offsets.positions(self._store)
        idle = pace.idle(self._watch.sight(), positions, self._settings.idle_seconds)
        engine.expect(positions.keys() - idle)
        engine.rest(idle)
        self._is_all_idle = idle >= positions.keys()

    def _tend(self) -> None:
        store, sight, settings = self._store, self._watch.sight(), self._settings
        if self._publication.renew(self._replica.engine.use):
            _log.info("The rules now read publication %d.", self._publication.current.serial)
        with self._batches.transaction({}) as engine:
            if self._is_all_idle and self._intake.positions:
                self._batches.flush()
            offsets.note_endings(store, sight.endings)
            if sight.endings:
                note_lag(store)
            store.note("heard_at", sight.heard_at or store.fact("heard_at"))
            store.note(f"worker {self._intake.owner}", time.time())
            upkeep.tidy(store, settings, engine.horizon, self._publication.current.alerts_taken)
            positions = offsets.positions(store)
            is_choked = store.rows("select count(*) from outbox")[0][0] > MOST_UNSENT
        ahead = pace.ahead(sight, positions, engine.partition_times, engine.size[0])
        self._intake.hold_back(positions if is_choked else ahead)
        self._intake.report()
        own = self._intake.positions.items()
        self._metrics.lag({p: max(sight.endings[p] - (at or 0), 0) for p, at in own if p in sight.endings})
        self._metrics.state(*engine.size)
        self._metrics.customers(self._enricher.business_date)
        self._tended_at = time.monotonic()

    def _note_sent(self, parcel: Parcel) -> None:
        if alerts := parcel.tables.get(Kind.alerts):
            self._metrics.alerted(alerts, time.time() - np.array(parcel.received_at))

    def _note_failure(self, rule: Rule, accounts: int, kind: str) -> None:
        self._metrics.failed(rule.name, accounts)
        if time.monotonic() >= self._quiet_until.get(rule.name, 0):
            self._quiet_until[rule.name] = time.monotonic() + COMPLAIN_SECONDS
            _log.error(
                "%s fails on a row (%s), and was left out for %d accounts. All else goes on. "
                "Mend it, as with try_cast, and start again: the daily run stops at such a row.",
                *(rule.file, kind, accounts),
            )

    def _pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise _Stopped
