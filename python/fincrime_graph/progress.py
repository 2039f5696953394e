"""Shows long work on a terminal. Outside `shown`, and so in a pipe, a server or a run, each call does nothing."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

T = TypeVar("T")

# Work that ends sooner shows nothing, and is spared importing what draws.
DELAY_SECONDS = 1.0


class _Line(threading.Thread):
    def __init__(self, title: str) -> None:
        super().__init__(daemon=True)
        self.title, self.step = title, ""
        self.connections: list[DuckDBPyConnection] = []
        self.lock, self.ended = threading.Lock(), threading.Event()
        self._since = time.monotonic()

    def run(self) -> None:
        if self.ended.wait(DELAY_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner, console = Spinner("dots"), Console(stderr=True, soft_wrap=True)
        # What is printed meanwhile appears above the line, unless it is meant for a pipe.
        with Live(
            spinner, console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
        ) as live:
            while not self.ended.is_set():
                spinner.text = Text(self._text()[: console.width - 3])
                live.refresh()
                self.ended.wait(0.2)

    def _text(self) -> str:
        with self.lock:
            percent = max((con.query_progress() for con in self.connections), default=0)
        elapsed = timedelta(seconds=int(time.monotonic() - self._since))
        doing = ": ".join(filter(None, [self.title, self.step]))
        return f"{elapsed} {doing}" + (f" (query at {percent:.0f}%)" if percent > 0 else "")


_lines: list[_Line] = []


@contextmanager
def shown(title: str) -> Iterator[None]:
    """One line on standard error, with the time so far and the latest `step`. It leaves nothing behind."""
    if sys.stderr.isatty():
        _lines.append(_Line(title))
        _lines[-1].start()
    try:
        yield
    finally:
        end()


def end() -> None:
    """Call it before asking for input, printing rows or serving."""
    while _lines:
        line = _lines.pop()
        line.ended.set()
        line.join()


def step(text: str) -> None:
    """Say what is being done, with no personal data."""
    for line in _lines:
        line.step = text


def counted(items: Collection[T], name: Callable[[T], str] = str) -> Iterator[T]:
    """The items, each of which is a step."""
    for number, item in enumerate(items, 1):
        step(f"{number:,} of {len(items):,}, {name(item)}")
        yield item


@contextmanager
def following(con: "DuckDBPyConnection") -> Iterator[None]:
    """Also show how far this connection's query is."""
    lines = [*_lines]
    for line in lines:
        con.execute("set enable_progress_bar = true; set enable_progress_bar_print = false")
        line.connections.append(con)
    try:
        yield
    finally:
        for line in lines:
            with line.lock:
                line.connections.remove(con)
