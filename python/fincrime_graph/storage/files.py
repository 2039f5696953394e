"""Files and folders that appear whole or not at all, also after a power cut, and locks on them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fincrime_graph.errors import Refusal


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def replace_file(path: Path, data: bytes) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.write_bytes(data)
        sync(partial)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    partial.replace(path)
    sync(path.parent)


def hide_from_git(folder: Path) -> None:
    """A folder of personal data may lie in a project under any name. Not all who use it may write to it."""
    with suppress(OSError), (folder / ".gitignore").open("x", encoding="utf-8") as stream:
        stream.write("*\n")


def check_replaceable(folder: Path) -> None:
    if os.path.ismount(folder) or folder == Path.cwd():
        raise Refusal(f"{folder} cannot be replaced in one step. Name a new folder inside it.")


@contextmanager
def appearing(folder: Path, kind: str, last_step: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Gives a folder to fill, for its owner alone. Once that is on disk, `last_step` can still stop it appearing."""
    prefix = f".fcg-{kind}-partial-"
    folder.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder.parent, prefix)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=folder.parent) as holder,
        locked(Path(holder), fcntl.LOCK_EX),
    ):
        # One level down, since a warehouse's own lock is on its folder.
        partial = Path(holder, "partial")
        partial.mkdir()
        hide_from_git(Path(holder))
        yield partial
        hide_from_git(partial)
        for path in [*partial.rglob("*"), partial]:
            path.chmod(0o700 if path.is_dir() else 0o600)
            sync(path)
        # Of two that would take one place, the second must be refused before it is recorded.
        with locked(folder.parent, fcntl.LOCK_EX):
            last_step()
            partial.rename(folder)
    sync(folder.parent)


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """A killed process leaves personal data behind. One that is running holds its lock before it writes."""
    for path in parent.glob(f"{prefix}*"):
        with suppress(OSError), locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
            if any(path.iterdir()):
                shutil.rmtree(path)
