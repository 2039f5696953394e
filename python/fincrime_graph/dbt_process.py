"""Starts `dbt run` as a process of its own, and follows its log."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

# With SIGPIPE's default action, dbt ends at its next log line if the process that follows it is killed.
# Importing dbt and parsing make many objects that all stay, so collecting garbage often is waste.
_START = """
import gc, signal
gc.set_threshold(100_000)
from dbt.cli.main import cli
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
cli(prog_name="dbt")
"""
_DBT = [sys.executable, "-c", _START]
# A project's other models write to its own database, which a trial, a demo or an erasure must leave alone.
_SELECT = ["--select", "package:fincrime_graph"]
_FAILURES = ("RunResultError", "MainEncounteredError")

Listener = Callable[[str], None]


def unheard(message: str) -> None:
    pass


def dbt_run(
    project: Path,
    variables: Mapping[str, object],
    progress: Listener = unheard,
    note: Listener = unheard,
    env: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
    verb: Sequence[str] = ("run",),
) -> list[str]:
    """Returns why the run failed, or nothing if it did not."""
    failures = []
    with subprocess.Popen(
        [*_DBT, *verb, *_SELECT, "--vars", json.dumps(variables), "--log-format", "json", "--no-use-colors"],
        cwd=project,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        pass_fds=pass_fds,
    ) as dbt:
        for line in dbt.stdout or []:
            if not line.startswith("{"):
                failures.append(line.rstrip())
                continue
            event = json.loads(line)
            name, message, data = event["info"]["name"], event["info"]["msg"], event["data"]
            if name == "LogStartLine":
                progress(f"{data['index']} of {data['total']}, {data['node_info']['node_name']}")
            elif name == "Note":
                note(message)
            elif name in _FAILURES:
                failures.append(message.strip())
    return (failures or [f"dbt ended with status {dbt.returncode}."]) if dbt.returncode else []
