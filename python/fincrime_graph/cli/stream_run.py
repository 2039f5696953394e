"""`fcg stream run` and `fcg stream demo` as processes, with their logs and signals."""

import gc
import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from fincrime_graph import places, progress
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.extras import missing_extra
from fincrime_graph.project.layers import check_project


def run_worker(accept_gap: bool, **given: object) -> None:
    stop = _stop_on(signal.SIGTERM, signal.SIGINT)
    settings = Settings.from_environment(**given)
    settings.check()
    check_project(Path())
    with _needing_extra():
        from fincrime_graph.detect.stream import worker
    progress.end()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # A batch is many objects that all live until its end, so collecting within one is waste.
    gc.set_threshold(4 * settings.largest_batch)
    try:
        worker.run(Path(), places.warehouse(), settings, stop, accept_gap)
    except (duckdb.Error, pa.ArrowException) as error:
        raise Refusal(
            f"The worker has stopped, and its batch was not stored: {describe_failure(error)}"
        ) from None


def run_demo(seconds: int | None, rate: int, port: int) -> None:
    stop = _stop_on(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    with _needing_extra():
        from fincrime_graph.detect.stream import demo
    progress.end()
    demo.run_demo(Path(), seconds, rate, port, stop)


def _stop_on(*signals: signal.Signals) -> threading.Event:
    stop = threading.Event()

    def handle(*_: object) -> None:
        # It interrupts the main thread, which holds the event's lock whenever it begins or ends a wait.
        if not stop.is_set():
            threading.Thread(target=stop.set).start()

    for number in signals:
        signal.signal(number, handle)
    return stop


@contextmanager
def _needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise missing_extra("The stream", "stream") from None
