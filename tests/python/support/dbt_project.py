"""A copy of the dbt project with a landing folder and a warehouse of its own, driven as users drive it."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path
from textwrap import dedent

import forked_dbt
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
        """Fails the test unless the command succeeds or, with ok=False, fails."""
        result = subprocess.run(
            [BIN / program, *map(str, args)], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        return _ended(result, ok)

    def dbt(self, *args, ok=True):
        return _ended(forked_dbt.dbt([*map(str, args)], self.root, self.env), ok)

    def fcg(self, *args, ok=True):
        return self.command("fcg", *args, ok=ok)

    def run(self, day, *args, ok=True, **variables):
        return self.dbt("run", "--vars", json.dumps({"business_date": str(day), **variables}), *args, ok=ok)

    def query(self, sql, as_of=None):
        with connect(self.warehouse, as_of and date.fromisoformat(str(as_of))) as con:
            return con.execute(sql).fetchall()


def _ended(result, ok):
    assert ok is None or (result.returncode == 0) == ok, result.stdout + result.stderr
    return result


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return path
