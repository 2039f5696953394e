"""Moves a warehouse to another key, from none or from an old one. Every step can be repeated.

Until the switch there are only copies of segments, which the next run would sweep away. From the switch on,
the new key opens everything, and runs are refused until no file is left that the former key opens.
"""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import duckdb

from fincrime_graph import progress
from fincrime_graph.detect.stream import upkeep
from fincrime_graph.errors import refuse_all
from fincrime_graph.storage.encryption import engine
from fincrime_graph.storage.encryption.keyring import State
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.manifest import Manifest
from fincrime_graph.storage.warehouse.mount import configure
from fincrime_graph.storage.warehouse.segments import copy_with_key


def change_key(root: Path, former: Key, key: Key, say: Callable[[str], None]) -> None:
    after = Folder(root, key)
    with after.locked():
        state = State.read(root)
        if state == State(key.id):
            return
        has_switched = state.key_id == key.id
        if not has_switched:
            state.check_finished(root)
        folder = after if has_switched else Folder(root, former)
        _check_readable(folder)
        folder.discard_draft()
        folder.sweep()
        try:
            manifest = _copied(folder, key)
        except Exception:
            # Or copies that filled the disk would keep everyone out.
            folder.sweep()
            raise
        if not has_switched:
            after.save_state(State.changing(former, key))
        if manifest.serial:
            after.publish(manifest)
        say("The new key opens the warehouse. Waiting for reads that began before.")
        after.wait_for_former_readers()
        after.sweep()
        _rewrite_records(after, key)
        after.save_state(State(key.id))


def _ledgers(root: Path) -> list[Path]:
    return [path.relative_to(root) for path in sorted(root.glob("ledger/*.sqlite"))]


def _check_readable(folder: Folder) -> None:
    """Damage must show before the switch, after which there is no way back."""
    keys = folder.keys()
    for path in folder.runs.glob("*.json"):
        keys.read(path)
    for file in _ledgers(folder.root):
        with open_ledger(folder.root, file=file, key=folder.key) as ledger:
            for _ in ledger.entries():
                pass
    refuse_all(upkeep.problems(folder.root, folder.key))


def _copied(folder: Folder, key: Key) -> Manifest:
    """The publication, with a copy of each segment under the key."""
    with folder.reading() as manifest, folder.scratch() as scratch, duckdb.connect() as con:
        configure(con, scratch, key)
        engine.add_keys(con, folder.keys().held)
        tables = {
            name: replace(
                table, segments=[copy_with_key(con, folder.root, s, key.id) for s in table.segments]
            )
            for name, table in progress.counted(manifest.tables.items(), itemgetter(0))
        }
        return replace(manifest, tables=tables)


def _rewrite_records(folder: Folder, key: Key) -> None:
    for pattern in ("*.partial", "runs/*.partial", "published/*.partial"):
        for left_by_a_kill in folder.root.glob(pattern):
            left_by_a_kill.unlink()
    for path in sorted(folder.runs.glob("*.json")):
        folder.write(path, folder.read(path))
    for file in _ledgers(folder.root):
        with open_ledger(folder.root, file=file, key=key) as ledger:
            ledger.change_key(key)
    upkeep.change_key(folder.root, key)
