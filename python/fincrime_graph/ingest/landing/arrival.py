"""Tells a file that is still being copied from one that has arrived.

A CSV file that is cut at the end of a line looks whole. So a run looks at its files again just before it publishes,
which gives a copy the length of the run to show itself, and keeps nobody waiting.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import date
from pathlib import Path

import psutil

from fincrime_graph.digest import file_digest
from fincrime_graph.ingest.landing.audit import Receipt, read_receipts
from fincrime_graph.ingest.landing.deliveries import Landed
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft

AGAIN = "Run again when it has fully arrived."
_HEX = r"\.(?!\d{8})[0-9a-f]{8}"
_UNFINISHED = (
    # What browsers, SFTP clients, rclone, HDFS, gsutil and the AWS CLI add to a name until they have finished.
    rf"\.?(.+?)(?:(?:{_HEX})?\.(?:part|partial|filepart|tmp|temp|crdownload|_COPYING_)|_\.gstmp|{_HEX})",
    # rsync's six random characters, but not a checksum or a marker that a sender hides beside its file.
    r"\.(.+)\.(?!sha\d{3}|md5sum|backup|loaded|copied|signed)[a-z0-9]{6}",
)


def under_way(landing: Path, source: str, after: date, until: date) -> Iterator[tuple[str, Landed]]:
    """The temporary name of each copy into the folders of some dates, and the file that it will become."""
    for folder in sorted((landing / source).glob("*")):
        with suppress(ValueError, NotADirectoryError):
            if after < (day := date.fromisoformat(folder.name)) <= until:
                within = f"{source}/{folder.name}"
                for path in sorted(folder.iterdir()):
                    if final := _becomes(path):
                        yield f"{within}/{path.name}", Landed(final, f"{within}/{final.name}", day)


def _becomes(path: Path) -> Path | None:
    for pattern in _UNFINISHED:
        if found := re.fullmatch(pattern, path.name, re.IGNORECASE):
            final = path.parent / found[1]
            with suppress(FileNotFoundError):
                # What a broken copy left behind is older than the file that a later one brought.
                if final.stat().st_ctime_ns >= path.stat().st_ctime_ns:
                    return None
            return final
    return None


def unsettled(draft: Draft, landing: Path) -> list[str]:
    """Why the files that a draft has loaded since the last publication cannot be taken for whole."""
    # The first release's receipts name no run, and gain the column only when a file is next loaded.
    if (files := draft.tables.get("landing.files")) is None or "run_id" not in files.columns:
        return []
    new = read_receipts(draft, f"run_id > {literal(draft.manifest.run_id)} and status = 'loaded'")
    return still_arriving(new, landing)


def still_arriving(receipts: Iterable[Receipt], landing: Path) -> list[str]:
    loaded = {receipt.file: receipt for receipt in receipts if (landing / receipt.file).is_file()}
    written = _being_written() if loaded else set()
    return [
        f"{name} {fault}. {AGAIN}"
        for name, receipt in loaded.items()
        if (fault := _fault(landing / name, receipt, written))
    ]


def _fault(path: Path, receipt: Receipt, written: Collection[str]) -> str | None:
    if str(path.resolve()) in written:
        return "is still open for writing"
    stat = path.stat()
    is_touched = (stat.st_size, stat.st_mtime_ns) != (receipt.bytes, receipt.modified_ns)
    return "has changed since it was read" if is_touched and file_digest(path) != receipt.sha256 else None


def _being_written() -> set[str]:
    """By the processes that this one may look into. Only Linux tells how a file was opened."""
    opened = (file for each in psutil.process_iter(["open_files"]) for file in each.info["open_files"] or [])
    return {file.path for file in opened if getattr(file, "mode", "r") != "r"}
