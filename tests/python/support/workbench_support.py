"""The workbench on a project's warehouse: in this process for the API, and as `fcg serve` for Chromium."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from dbt_project import BIN
from fincrime_graph.workbench.app import create_app
from fincrime_graph.workbench.credentials import Credentials

PASSWORD = "correct horse battery"
# Only a failure waits this long. A first request builds indexes, which is slow on a busy machine.
PATIENCE_MS = 180_000
_QUIET = [
    f"--disable-{what}" for what in ("gpu", "quic", "background-networking", "component-update", "sync")
]


@contextmanager
def api_client(project, **options):
    with TestClient(create_app(project.root, project.warehouse, project.landing, **options)) as client:
        yield client


def bearer(project, user):
    """Headers for the API."""
    return {"Authorization": f"Bearer {Credentials(project.warehouse).issue_token(user, 1)}"}


@contextmanager
def serving(project):
    """Gives the workbench's address and its process."""
    with subprocess.Popen(
        [BIN / "fcg", "serve", "--port", "0", "--no-warm"],
        cwd=project.root,
        env=project.env,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline()).group(), server
        finally:
            server.terminate()


@contextmanager
def chromium():
    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("chromium is not on PATH, and CHROMIUM does not name it")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextmanager
def browser_page(browser, url, project=None, user=None):
    """A page, signed in as `user`. An error, an alert, a breach of policy or a request elsewhere fails the test."""
    faults = []
    with browser.new_context(base_url=url, viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((url, "data:", "blob:")) or faults.append(r.url))
        # A refusal, such as a conflict, is logged as a resource that failed to load.
        page.on(
            "console", lambda m: m.type == "error" and "status of 4" not in m.text and faults.append(m.text)
        )
        if user:
            credentials = Credentials(project.warehouse)
            if not credentials.generation(user):
                credentials.set_password(user, PASSWORD)
            body = {"user": user, "password": PASSWORD}
            assert context.request.post("api/sign-in", data=body, headers={"X-Requested-With": "test"}).ok
        yield page
    assert not faults
