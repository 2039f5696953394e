"""The warehouse's files, and the locks that let one run and many readers share them.

    published/<serial>.json   manifests; the highest is what readers see
    draft.json                the manifest of a date that is not yet published
    data/<table>/*.parquet    segments, never changed once written
    runs/<run id>.json        one record a run, failed ones too
    tmp/<holder>/             spill space
    ledger/, stream/          SQLite files, with locks of their own
    format.json               the version of all this
    encryption.json           names the key, if there is one
    .gitignore                keeps all this out of git

A file that no manifest names is rubbish, so recovery from a crash is a sweep.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fincrime_graph.errors import Refusal, Unavailable
from fincrime_graph.storage import format
from fincrime_graph.storage.encryption.keyring import STATE, Keyring, State
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.files import hide_from_git, locked, replace_file
from fincrime_graph.storage.warehouse.manifest import Manifest

# What only a backup holds.
BACKUP_INDEX = "backup.json"


class Folder:
    def __init__(self, root: Path, key: Key | None = None) -> None:
        format.read(root)
        if (root / BACKUP_INDEX).exists():
            raise Refusal(
                f"{root} is a backup, which use would spoil. Make a warehouse of it with fcg restore."
            )
        self.root = root
        self.key = Key.from_environment() if key is None else key
        self.runs = root / "runs"
        self._published = root / "published"
        self._draft = root / "draft.json"
        self._tmp = root / "tmp"

    def keys(self) -> Keyring:
        """Refuses a key that does not fit. Asked anew each time, since the key and the format can change."""
        format.read(self.root)
        return Keyring.open(self.root, self.key)

    def read(self, path: Path) -> str:
        return self.keys().read(path)

    def write(self, path: Path, text: str) -> None:
        replace_file(path, self.keys().encode(path, text))

    def save_state(self, state: State) -> None:
        replace_file(self.root / STATE, state.to_json())

    def create(self) -> None:
        """A warehouse is encrypted from the start if its first writer has a key."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (key_id := self.keys().key_id) and not (self.root / STATE).exists():
            self.save_state(State(key_id))
        hide_from_git(self.root)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer, with the warehouse's key."""
        with self.locked():
            self.create()
            State.read(self.root).check_finished(self.root)
            format.note(self.root)
            yield

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock dies with the process, so a killed run leaves none behind."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.check_own()
        for folder in (self._published, self.runs, self._tmp, self.root / "data"):
            folder.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.root, fcntl.LOCK_EX | fcntl.LOCK_NB))
            except BlockingIOError:
                raise Unavailable(
                    f"Another run is writing to {self.root}, or an erasure, an approval or a change of key is. "
                    "Nothing was changed. Try again when it ends."
                ) from None
            yield

    def check_own(self) -> None:
        """The sweep deletes what it does not know, so it must never be let loose in someone else's folder."""
        if not self._published.exists() and any((self.root / name).exists() for name in ("data", "tmp")):
            raise Refusal(f"{self.root} holds other files. Point FCG_WAREHOUSE at a new or empty folder.")

    def has_writer(self) -> bool:
        """Ask only of a run that seems to be going: one that starts in this instant would be refused."""
        try:
            with locked(self.root, fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            return True

    @contextmanager
    def reading(self) -> Iterator[Manifest]:
        """The published manifest, whose segments stay on disk for as long as it is held."""
        while manifests := self._manifests():
            with ExitStack() as stack:
                try:
                    stack.enter_context(locked(manifests[-1], fcntl.LOCK_SH))
                    text = self.read(manifests[-1])
                except FileNotFoundError:
                    continue  # A newer one was published, and this one swept, since the listing.
                yield Manifest.from_json(text)
                return
        yield Manifest()

    @contextmanager
    def keeping_key(self) -> Iterator[None]:
        """Keep a change of key from ending while this process may still need the ledger under the former one."""
        with ExitStack() as stack:
            stack.enter_context(locked(self.runs, fcntl.LOCK_SH))
            state = State.read(self.root)
            if state.former_id is not None and state.key_id == self.key.id:
                stack.close()
            yield

    def wait_for_former_readers(self) -> None:
        """Wait for those who hold an earlier publication or the former key."""
        for path in [*self._manifests()[:-1], self.runs]:
            with locked(path, fcntl.LOCK_EX):
                pass

    @contextmanager
    def scratch(self) -> Iterator[Path | None]:
        """A folder for temporary files, inside the warehouse since they hold its data. None if read-only."""
        if not os.access(self._tmp, os.W_OK):
            yield None
            return
        with ExitStack() as stack:
            with locked(self._tmp, fcntl.LOCK_SH):
                path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._tmp)))
                stack.enter_context(locked(path, fcntl.LOCK_SH))
            yield path

    def draft(self) -> Manifest | None:
        return Manifest.from_json(self.read(self._draft)) if self._draft.exists() else None

    def models_left(self) -> int | None:
        """Of the draft, which the run may publish at any moment."""
        try:
            return len(Manifest.from_json(self.read(self._draft)).pending)
        except FileNotFoundError:
            return None

    def save_draft(self, manifest: Manifest) -> None:
        self.write(self._draft, manifest.to_json())

    def discard_draft(self) -> None:
        self._draft.unlink(missing_ok=True)

    def publish(self, manifest: Manifest) -> None:
        manifest.serial += 1
        self.write(self.path_of(manifest), manifest.to_json())
        self.discard_draft()

    def path_of(self, manifest: Manifest) -> Path:
        return self._published / f"{manifest.serial:08}.json"

    def sweep(self) -> None:
        """Delete what neither the publication, the draft nor a reader needs. For the writer only."""
        for path in self._manifests()[:-1]:
            self._delete_if_unused(path)
        with locked(self._tmp, fcntl.LOCK_EX):
            for path in self._tmp.iterdir():
                self._delete_if_unused(path)
        manifests = [Manifest.from_json(self.read(path)) for path in self._manifests()]
        needed = set().union(*(manifest.paths() for manifest in [*manifests, self.draft() or Manifest()]))
        for path in self.root.glob("data/*/*"):
            if path.relative_to(self.root).as_posix() not in needed:
                path.unlink()

    def serial(self) -> int:
        """That of the published manifest, without reading it."""
        return max((int(path.stem) for path in self._manifests()), default=0)

    def has_earlier_publications(self) -> bool:
        """After a sweep, whether a reader still holds one."""
        return len(self._manifests()) > 1

    def _manifests(self) -> list[Path]:
        return sorted(self._published.glob("*.json"))

    @staticmethod
    def _delete_if_unused(path: Path) -> None:
        try:
            with locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        except (BlockingIOError, FileNotFoundError):
            pass  # A reader holds it, or has just cleaned up after itself.
