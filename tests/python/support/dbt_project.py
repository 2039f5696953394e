"""A copy of the dbt project with a landing folder and a warehouse of its own, driven as users drive it."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path
from textwrap import dedent

import forks
from fincrime_graph.storage.warehouse.reader import connect

ROOT = Path(__file__).parents[3]
BIN = Path(sys.executable).parent


class DbtProject:
    def __init__(self, folder):
        self.root = folder / "project"
        self.landing = folder / "landing"
        self.warehouse = folder / "warehouse"
        for name in ("models", "seeds", "macros", "tests/data"):
            shutil.copytree(ROOT / name, self.root / name)
        for name in ("dbt_project.yml", "profiles.yml"):
            shutil.copy(ROOT / name, self.root)

    @property
    def env(self):
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "FCG_"))
        }
        places = {"FCG_LANDING": str(self.landing), "FCG_WAREHOUSE": str(self.warehouse)}
        return inherited | places | {"DBT_USE_COLORS": "false"}

    def land(self, source, day, file, text):
        return _write(self.landing / source / str(day) / file, text)

    def write(self, file, text):
        return _write(self.root / file, text)

    def seed(self, name, *lines):
        (path,) = self.root.glob(f"seeds/**/{name}.csv")
        path.write_text(path.read_text() + "".join(f"{line}\n" for line in lines))

    def command(self, program, *args, ok=True):
        """The installed program itself. Fails the test unless it succeeds or, with ok=False, fails."""
        return _ended(self._start([BIN / program, *args]), ok)

    def dbt(self, *args, ok=True):
        return _ended(self._start([*forks.command("dbt"), *args]), ok)

    def fcg(self, *args, ok=True, env=None):
        return _ended(self._start([*forks.command("fcg"), *args], env), ok)

    def run(self, day, *args, ok=True, env=None, **variables):
        return _ended(self.start_run(day, *args, env=env, **variables), ok)

    def start_run(self, day, *args, env=None, die_at=None, **variables):
        """`die_at` is (patterns, seconds): be killed that long after file operations have matched each in turn."""
        given = json.dumps({"business_date": str(day), **variables})
        death = {"DIE_AT": json.dumps(die_at)} if die_at else {}
        # Both save time. Every core has a test already, and the histories set their own threads.
        lean = {"DBT_WRITE_JSON": "false", "FCG_THREADS": "1"}
        return self._start([*forks.command("dbt"), "run", "--vars", given, *args], lean | (env or {}) | death)

    def _start(self, command, env=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*map(str, command)], cwd=self.root, env=self.env | (env or {}), text=True, **pipes
        )

    def query(self, sql, as_of=None):
        with connect(self.warehouse, as_of and date.fromisoformat(str(as_of))) as con:
            return con.execute(sql).fetchall()


def _ended(process, ok):
    printed = process.communicate()
    result = subprocess.CompletedProcess(process.args, process.returncode, *printed)
    assert ok is None or (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return path
