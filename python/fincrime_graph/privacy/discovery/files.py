"""Lists the landed documents."""

import os
import pwd
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path

from fincrime_graph.digest import digest
from fincrime_graph.privacy.discovery.tables import SOURCE


@dataclass(frozen=True)
class File:
    """`name` is its path from the landing folder. It has no `stat` in a folder that cannot be entered."""

    path: Path
    name: str
    landed_on: date | None
    stat: os.stat_result | None

    def stamp(self, rules: str) -> str:
        """Changes when the file, who may read it, or what is looked for does."""
        stat = self.stat
        return digest(rules, stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))[:16]

    def properties(self) -> dict[str, object]:
        named: dict[str, object] = {"file": self.name, "landed_on": self.landed_on}
        if not self.stat:
            return named
        return named | {
            "bytes": self.stat.st_size,
            "owner": _owner(self.stat.st_uid),
            "modified_at": _time(self.stat.st_mtime),
            "changed_at": _time(self.stat.st_ctime),
        }


def landed_files(landing: Path, day: date) -> Iterator[File]:
    """Everything that is not in a later date's folder."""
    for top in sorted((landing / SOURCE).iterdir()) if (landing / SOURCE).is_dir() else []:
        try:
            landed_on = date.fromisoformat(top.name)
        except ValueError:
            landed_on = None
        if not landed_on or landed_on <= day:
            for path in _under(top):
                # A name need not be UTF-8.
                name = os.fsencode(path.relative_to(landing)).decode(errors="backslashreplace")
                stat = None
                with suppress(OSError):
                    stat = path.lstat()
                yield File(path, name, landed_on, stat)


def _under(top: Path) -> Iterator[Path]:
    """Also the links, and the folders that cannot be listed, so that they are reported."""
    refused: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=refused.append):
        yield from (Path(folder, name) for name in files)
        yield from (path for name in folders if os.path.islink(path := Path(folder, name)))  # noqa: PTH114
    yield from (Path(error.filename) for error in refused)


@cache
def _owner(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def _time(seconds: float) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None)
    return None
