"""The records of runs as they are now. A session's `audit.runs` can be as old as the session."""

from dataclasses import replace
from pathlib import Path

from fincrime_graph.privacy.access.users import User
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.runs import RunRecord, read_run, run_ids


def visible_runs(root: Path, user: User, limit: int, before: str | None = None) -> list[RunRecord]:
    """The latest first. A restricted user gets what `audit.runs` shows them."""
    folder = Folder(root)
    ids = [run_id for run_id in run_ids(folder) if before is None or run_id < before][:limit]
    records = [_settled(folder, run) for run in (read_run(folder, run_id) for run_id in ids) if run]
    if user.is_restricted:
        return [replace(run, message=None, notices=[], steps=[], configuration_files=[]) for run in records]
    return records


def _settled(folder: Folder, record: RunRecord) -> RunRecord:
    """A killed run's record says that it is running until the next run corrects it."""
    if record.status != "running" or folder.has_writer():
        return record
    # It may have ended since it was read.
    record = read_run(folder, record.run_id) or record
    if record.status == "running":
        with folder.reading() as manifest:
            record.settle(manifest.run_id)
    return record
