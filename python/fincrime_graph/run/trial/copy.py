"""A copy of the publication that dbt can run on, and that is gone afterwards."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from fincrime_graph.dbt_process import Listener, dbt_run
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.stored_index import SKIP
from fincrime_graph.review.tables import positions_read
from fincrime_graph.storage.encryption.keyring import State
from fincrime_graph.storage.ledger import Position, open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import configure
from fincrime_graph.storage.warehouse.runs import configuration_files, read_run

# Its input ends when every process that uses the folder has ended, in whatever way.
_CLEANER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@dataclass(frozen=True)
class Trial:
    """`published` stays readable in `original` for as long as the trial lasts, whatever runs meanwhile."""

    original: Folder
    published: Manifest
    place: Path
    # The cleaner's input. A process that holds it keeps the place from being removed.
    hold: int

    @property
    def copy(self) -> Folder:
        return Folder(self.place / "warehouse")

    @contextmanager
    def engine(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with duckdb.connect() as con:
            configure(con, self.place)
            yield con

    def ledger_positions(self) -> list[Position]:
        with self.engine() as con:
            return positions_read(con, self.original.root, self.published)

    def stage(self, manifest: Manifest) -> None:
        """Make the copy, with the ledger and this part of the publication."""
        with self.copy.writing():
            # Segments never change, so a link is as good as a copy.
            for path in manifest.paths():
                link = self.copy.root / path
                link.parent.mkdir(exist_ok=True)
                link.symlink_to(self.original.root / path)
            self.copy.publish(replace(manifest))
        with open_ledger(self.original.root) as ledger, open_ledger(self.copy.root, create=True) as copied:
            ledger.copy_to(copied)

    def run(self, project: Path, progress: Listener) -> list[str]:
        """Run the published date on the copy, with no new file or decision. Returns why it failed, if it did."""
        (self.place / "landing").mkdir()
        env = {
            "FCG_WAREHOUSE": str(self.copy.root),
            "FCG_LANDING": str(self.place / "landing"),
            "DBT_PROJECT_DIR": str(project.resolve()),
            "DBT_WRITE_JSON": "true",
            "DBT_TARGET_PATH": str(self.place / "target"),
            "DBT_LOG_PATH": str(self.place / "logs"),
        }
        variables = {
            "business_date": self.published.business_date,
            "ledger_until": self.ledger_positions()[-1].sequence,
            "accept_ledger": True,
            "skip_import": True,
        }
        return dbt_run(project, variables, progress, env=env, pass_fds=[self.hold])

    def caveats(self) -> list[str]:
        """How the run on the copy was set up otherwise than the one that published."""
        before, after = read_run(self.original, self.published.run_id), read_run(self.copy)
        if not (before and after):
            return []
        listed = configuration_files(self.original, before), configuration_files(self.copy, after)
        then, now = ({(f["file"], f["sha256"]) for f in files} for files in listed)
        edited, day, found = {file for file, _ in then ^ now}, self.published.business_date, []
        if files := sorted(edited - {"python/"}):
            found.append(f"Changed since {day} was published: {', '.join(files)}.")
        if "python/" in edited:
            found.append(f"The fincrime-graph library has changed since {day} was published.")
        if any(notice["message"].startswith(SKIP) for notice in before.notices):
            found.append(f"{day} was published with {SKIP}, so its matches lag behind its records.")
        return found

    def models_with(self, meta: str, value: object) -> set[str]:
        """The ids of the run's models whose `meta` has this setting."""
        nodes = json.loads((self.place / "target" / "manifest.json").read_text(encoding="utf-8"))["nodes"]
        return {id for id, node in nodes.items() if node["config"]["meta"].get(meta) == value}


@contextmanager
def open_trial(warehouse: Path) -> Iterator[Trial]:
    folder = Folder(warehouse.resolve())
    with folder.reading() as manifest:
        State.read(folder.root).check_finished(folder.root)
        if not manifest.business_date:
            raise Refusal(
                f"Nothing is published in {warehouse}. Run a business date first, or set FCG_WAREHOUSE."
            )
        with (
            folder.scratch() as scratch,
            tempfile.TemporaryDirectory(dir=scratch) as place,
            subprocess.Popen(
                [sys.executable, "-I", "-c", _CLEANER, scratch or place],
                stdin=subprocess.PIPE,
                start_new_session=True,
            ) as cleaner,
        ):
            assert cleaner.stdin
            yield Trial(folder, manifest, Path(place), cleaner.stdin.fileno())
