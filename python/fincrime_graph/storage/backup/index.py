"""A backup is a warehouse's files and an index of them, in a folder that is named after the time it was taken."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from fincrime_graph.digest import digest, file_digest
from fincrime_graph.errors import Refusal, listed
from fincrime_graph.storage import format
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import BACKUP_INDEX

_NAME = "%Y%m%dT%H%M%S.%fZ"
_NAMES = "[0-9]" * 8 + "T" + "[0-9]" * 6 + "." + "[0-9]" * 6 + "Z"


@dataclass(frozen=True)
class Index:
    taken_at: str
    business_date: str
    # The warehouse's path, where a restore looks for what was recorded later.
    origin: str
    # Each file's SHA-256.
    files: dict[str, str]
    # The number and time of each ledger's last entry. Its hash would let a guess at an encrypted entry be tested.
    ledger_ends: dict[str, tuple[int, str]]

    def write(self, backup: Path) -> None:
        fields = asdict(self)
        text = json.dumps({"format": format.FORMAT, "sha256": digest(fields), **fields}, indent=1)
        (backup / BACKUP_INDEX).write_text(text, encoding="utf-8")

    @classmethod
    def read(cls, backup: Path) -> "Index":
        try:
            fields = json.loads((backup / BACKUP_INDEX).read_bytes())
            format.check(fields.pop("format"), backup)
            if fields.pop("sha256") == digest(fields):
                return cls(**fields)
        except FileNotFoundError:
            raise damaged(backup, [f"{BACKUP_INDEX} is missing."]) from None
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise damaged(backup, [f"{BACKUP_INDEX} has changed since it was written."])

    def is_continued_by(self, root: Path) -> bool:
        """Whether a warehouse's ledgers hold all that this backup's do."""
        return all(ledger_end(root, file, end[0]) == tuple(end) for file, end in self.ledger_ends.items())


def ledger_end(root: Path, file: str, until: int | None = None) -> tuple[int, str]:
    with open_ledger(root, file=Path(file)) as ledger:
        last = ledger.position(until).sequence
        return last, "".join(entry.recorded_at for entry in ledger.entries(last - 1, last))


def new_name() -> str:
    return datetime.now(UTC).strftime(_NAME)


def backups_in(folder: Path) -> list[Path]:
    """The oldest first."""
    return sorted(folder.glob(_NAMES))


def find(folder: Path) -> Path:
    """The folder itself if it is a backup, and otherwise the newest that it holds."""
    if (folder / BACKUP_INDEX).exists() or folder.match(_NAMES):
        return folder
    if not (backups := backups_in(folder)):
        raise Refusal(f"{folder} holds no backup. Name a folder that fcg backup has written to.")
    return backups[-1]


def check_files(backup: Path, files: dict[str, str], copy: Path | None = None) -> None:
    """Refuses a backup unless its files, or their copies, have these hashes."""

    def problem(name: str) -> str | None:
        if not (path := (copy or backup) / name).is_file():
            return f"{name} is missing."
        return None if file_digest(path) == files[name] else f"{name} has changed since it was written."

    with ThreadPoolExecutor() as pool:
        if problems := list(filter(None, pool.map(problem, files))):
            raise damaged(backup, problems)


def damaged(backup: Path, problems: list[str]) -> Refusal:
    lines = [f"The backup {backup} is damaged or incomplete:", *listed(problems)]
    return Refusal("\n  ".join(lines) + "\nUse another copy of it, or an earlier backup.")
