"""Makes a new warehouse of a backup.

Tables go back to the backup's date, and runs can bring them forward again. What people recorded cannot be made
again, so the SQLite files come from the latest place that has them.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.backup.index import Index, backups_in, check_files, find
from fincrime_graph.storage.backup.take import copy_databases, room_for
from fincrime_graph.storage.encryption.keyring import Keyring, State
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.files import appearing, check_replaceable
from fincrime_graph.storage.warehouse.folder import BACKUP_INDEX, Folder


def restore(backup: Path, root: Path, ledgers: Path | None, finish: Callable[[Path], None]) -> Path:
    """`finish` gets the copy before anyone can read it. Returns the warehouse or backup that gave the ledgers."""
    index = Index.read(backup)
    _check_free(root, backup)
    with appearing(root, "restore", lambda: _check_free(root, backup)) as copy:
        _copy_checked(
            backup, {name: sha for name, sha in index.files.items() if not _is_database(name)}, copy
        )
        Keyring.open(backup, Key.from_environment())
        with _offering_own_ledgers(backup, ledgers):
            source = _given(ledgers) if ledgers else _latest(backup, index)
            _copy_ledgers(source, backup, copy)
            if not index.is_continued_by(copy):
                raise Refusal(f"The ledgers of {source} lack entries that those of {backup} have.")
        # A writer makes the folders that are empty, which not every way of keeping a backup preserves.
        with Folder(copy).writing():
            pass
        finish(copy)
    return source


def is_warehouse(folder: Path) -> bool:
    return (folder / "ledger").is_dir() and not (folder / BACKUP_INDEX).exists()


def _check_free(root: Path, backup: Path) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise Refusal(
            f"{root} is in use, and a restore overwrites nothing. Set FCG_WAREHOUSE to a new folder. Or move this "
            "one aside and name it with --ledgers, which keeps the decisions and erasures made since the backup."
        )
    if root.is_relative_to(backup):
        raise Refusal(f"{root} is inside the backup. Set FCG_WAREHOUSE to a folder outside it.")
    check_replaceable(root)


def _given(folder: Path) -> Path:
    return folder if is_warehouse(folder) else find(folder)


def _latest(backup: Path, index: Index) -> Path:
    """The warehouse that the backup is of, if that is still there, and otherwise its newest backup."""
    others = backups_in(backup.parent)
    newest, origin = others[-1] if backup in others else backup, Path(index.origin)
    return origin if is_warehouse(origin) and Index.read(newest).is_continued_by(origin) else newest


@contextmanager
def _offering_own_ledgers(backup: Path, ledgers: Path | None) -> Iterator[None]:
    try:
        yield
    except Refusal as error:
        way_out = (
            ""
            if ledgers == backup
            else " To take the ledgers from another backup, and lose the decisions and erasures made since that one, "
            "name it with --ledgers."
        )
        raise Refusal(f"{error}\nNothing was restored.{way_out}") from None


def _copy_ledgers(source: Path, backup: Path, copy: Path) -> None:
    if State.read(source) != State.read(backup):
        raise Refusal(f"{source} has later ledgers than {backup}, but under another key.")
    if is_warehouse(source):
        copy_databases(Folder(source), copy)
    else:
        files = Index.read(source).files
        _copy_checked(source, {name: sha for name, sha in files.items() if _is_database(name)}, copy)


def _copy_checked(backup: Path, files: dict[str, str], copy: Path) -> None:
    for name in files:
        if not (copy / name).resolve().is_relative_to(copy):
            raise Refusal(f"The backup {backup} names a file outside itself, so fcg backup did not write it.")
        if (backup / name).is_file():
            shutil.copyfile(backup / name, room_for(copy / name))
    check_files(backup, files, copy)


def _is_database(name: str) -> bool:
    return name.endswith(".sqlite")
