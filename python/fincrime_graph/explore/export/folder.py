"""A folder that appears whole or not at all, for its owner alone."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.warehouse.folder import locked, sync

_PARTIAL = ".fcg-export-partial-"


def check_free(folder: Path, warehouse: Path) -> None:
    if not str(folder).isprintable():
        raise Refusal("The folder's path holds a character that cannot be printed. Name another.")
    if not os.access(warehouse, os.W_OK):
        raise Refusal(
            f"{warehouse} cannot be written, so the export cannot be recorded. Check its permissions."
        )
    if folder.is_relative_to(warehouse.resolve()):
        raise Refusal(f"{folder} is inside the warehouse. Name a folder outside it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(
            f"{folder} is there already, and an export overwrites nothing. Name a new or empty folder."
        )
    if os.path.ismount(folder) or folder == Path.cwd():
        raise Refusal(f"{folder} cannot be replaced in one step. Name a new folder inside it.")


@contextmanager
def appearing(folder: Path, last_step: Callable[[], None]) -> Iterator[Path]:
    """Gives a folder to fill. `last_step` runs once it is safe on disk, and can still stop it from appearing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder.parent)
    partial = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=folder.parent))
    try:
        with locked(partial, fcntl.LOCK_EX):
            yield partial
            for path in [*partial.rglob("*"), partial]:
                path.chmod(0o700 if path.is_dir() else 0o600)
                sync(path)
            # Of two exports to one folder, the second must be refused before it is recorded.
            with locked(folder.parent, fcntl.LOCK_EX):
                last_step()
                partial.rename(folder)
    except BaseException:
        shutil.rmtree(partial, ignore_errors=True)
        raise
    sync(folder.parent)


def _remove_abandoned(parent: Path) -> None:
    """A killed export leaves personal data behind. One that is running holds its lock before it writes."""
    for path in parent.glob(f"{_PARTIAL}*"):
        with suppress(OSError), locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if any(path.iterdir()):
                shutil.rmtree(path)
