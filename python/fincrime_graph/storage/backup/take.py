"""Takes a backup without stopping anyone.

The publication is held as any reader holds it, and the SQLite files are copied after it. So the ledgers hold all
that the publication has read, and perhaps more, which is how a warehouse is between any two runs.
"""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from fincrime_graph.digest import file_digest
from fincrime_graph.errors import Refusal
from fincrime_graph.storage import format
from fincrime_graph.storage.backup.index import Index, backups_in, ledger_end, new_name
from fincrime_graph.storage.encryption.keyring import STATE, State
from fincrime_graph.storage.files import appearing
from fincrime_graph.storage.sqlite import advice, open_database
from fincrime_graph.storage.warehouse.folder import BACKUP_INDEX, Folder
from fincrime_graph.storage.warehouse.manifest import Manifest, Segment
from fincrime_graph.storage.warehouse.runs import now, read_run, run_ids


def take_backup(root: Path, place: Path) -> Path:
    """Adds a backup to those in `place`, and returns its folder."""
    folder, earlier = Folder(root), backups_in(place)
    _check_place(root, place, earlier)
    place.mkdir(mode=0o700, parents=True, exist_ok=True)
    backup, taken_at = place / new_name(), now()
    with appearing(backup, "backup") as copy:
        with folder.keeping_key(), folder.reading() as manifest:
            _copy_records(folder, manifest, copy)
            segments = [segment for table in manifest.tables.values() for segment in table.segments]
            with ThreadPoolExecutor() as pool:
                files = dict(pool.map(partial(_copy_segment, root, copy, earlier[-1:]), set(segments)))
            copy_databases(folder, copy)
        names = (path.relative_to(copy).as_posix() for path in sorted(copy.rglob("*")) if path.is_file())
        files = {name: files.get(name) or file_digest(copy / name) for name in names}
        ends = {name: ledger_end(copy, name) for name in files if name.startswith("ledger/")}
        Index(taken_at, manifest.business_date, str(root), files, ends).write(copy)
    return backup


def remove_older(place: Path, keep: int) -> list[Path]:
    for backup in (older := backups_in(place)[:-keep]):
        shutil.rmtree(backup)
    return older


def copy_databases(folder: Folder, copy: Path) -> None:
    """Each as it is at one moment. The ledger of erasures is last, so it has any that has touched the others."""
    for path in [*folder.root.glob("stream/*.sqlite"), *sorted(folder.root.glob("ledger/*.sqlite"))]:
        file = path.relative_to(folder.root)
        (copy / file).parent.mkdir(exist_ok=True)
        with open_database(folder, file, create=False) as db, closing(sqlite3.connect(copy / file)) as copied:
            try:
                db.backup(copied)
            except sqlite3.OperationalError as error:
                raise Refusal(f"{path} cannot be copied: {error}. {advice(error)}") from None
            if copied.execute("pragma quick_check").fetchall() != [("ok",)]:
                raise sqlite3.DatabaseError("its pages do not agree")


def _check_place(root: Path, place: Path, earlier: list[Path]) -> None:
    if place.is_relative_to(root):
        raise Refusal(f"{place} is inside the warehouse. Name a folder outside it, on another disk.")
    if (place / BACKUP_INDEX).exists():
        raise Refusal(f"{place} is one backup. Name the folder that holds it.")
    # Or a ledger that was lost would in time push out every backup that still has it.
    indexed = [backup for backup in earlier if (backup / BACKUP_INDEX).exists()]
    if indexed and not Index.read(indexed[-1]).is_continued_by(root):
        raise Refusal(
            f"The ledgers of {root} lack entries that the backup {indexed[-1]} has, so it is another warehouse or "
            "has lost them. Nothing was backed up. Restore them, or name a new folder."
        )


def _copy_records(folder: Folder, manifest: Manifest, copy: Path) -> None:
    state = State.read(folder.root)
    state.check_finished(folder.root)
    format.note(copy)
    if state.key_id:
        (copy / STATE).write_bytes(state.to_json())
    paths = [folder.path_of(manifest)] if manifest.serial else []
    for run_id in run_ids(folder):
        # A run that is under way, or has published since, is no part of this state.
        later = read_run(folder, run_id) if run_id > manifest.run_id else None
        if not (later and later.status in ("running", "success")):
            paths.append(folder.runs / f"{run_id}.json")
    for path in paths:
        shutil.copyfile(path, room_for(copy / path.relative_to(folder.root)))


def _copy_segment(root: Path, copy: Path, earlier: list[Path], segment: Segment) -> tuple[str, str]:
    """Segments never change, so one that an earlier backup has intact is shared with it."""
    source, target = root / segment.path, room_for(copy / segment.path)
    sha256 = segment.sha256 or file_digest(source)
    for backup in earlier:
        # It may lack the file, and not every file system has links.
        with suppress(OSError):
            if file_digest(backup / segment.path) == sha256:
                target.hardlink_to(backup / segment.path)
                return segment.path, sha256
    if not source.is_file() or file_digest(shutil.copyfile(source, target)) != sha256:
        raise Refusal(f"{source} is missing or has changed, so nothing was backed up. Run fcg verify.")
    return segment.path, sha256


def room_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
