"""The workbench's pages in Chromium: from the address, with an empty cache, until nothing is loading."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from random import Random
from urllib.parse import urlencode

from duckdb import DuckDBPyConnection

from benchmarks.workbench_calls import sample

LOADS = 4
_ENTITY = "select record_key as key from graph.entity"
_NAME = "select name as q from graph.external_entity"
_NOTHING = "select null as nothing"
# Each page's address, and a query for more of its parameters.
PAGES = {
    "page-review": ("review?", _NOTHING),
    "page-search": ("search?", _NAME),
    **{
        f"page-entity-{tab}": (f"entity?tab={tab}&", _ENTITY)
        for tab in ("overview", "network", "records", "transactions", "history")
    },
    "page-questions": ("questions?question=fan_in", _NOTHING),
    **{
        f"page-{name}": (f"{name}?", _NOTHING)
        for name in ("screen", "stream", "rulesets", "runs", "subjects")
    },
}
_COUNT_REQUESTS = """
    const send = fetch;
    window.pending = window.idleFrames = 0;
    window.fetch = (...given) => (window.pending++, send(...given).finally(() => window.pending--));"""
# An answer takes a frame or two to start the request that follows from it.
_IS_LOADED = """() => {
    const isIdle = document.querySelector("main") && !document.querySelector(".spinner") && !window.pending;
    window.idleFrames = isIdle ? window.idleFrames + 1 : 0;
    return window.idleFrames > 3;
}"""


def addresses(con: DuckDBPyConnection, name: str, random: Random) -> list[str]:
    start, query = PAGES[name]
    (column,), drawn = con.sql(query).columns, sample(con, query, random, LOADS)
    return [start + (urlencode({column: value}) if value else "") for (value,) in (drawn * LOADS)[:LOADS]]


def loads(port: int, token: str, drawn: Mapping[str, list[str]]) -> Iterator[tuple[str, list[float]]]:
    """Each page's seconds."""
    if not drawn:
        return
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        options = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=program, args=options)

        def load(address: str) -> float:
            headers = {"Authorization": f"Bearer {token}"}
            with browser.new_context(extra_http_headers=headers, bypass_csp=True) as context:
                context.add_init_script(_COUNT_REQUESTS)
                page, started = context.new_page(), time.perf_counter()
                page.goto(f"http://127.0.0.1:{port}/#/{address}")
                page.wait_for_function(_IS_LOADED, timeout=0)
                return time.perf_counter() - started

        for name, each in drawn.items():
            yield name, list(map(load, each))
