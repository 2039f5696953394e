"""Finds the files in the landing folder and says which extract each one is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePosixPath

from fincrime_graph.digest import file_digest
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.audit import Receipt
from fincrime_graph.ingest.landing.config import SUFFIX, Extract, Feed
from fincrime_graph.ingest.landing.delimited import Rows

DELETED = "_deleted"


@dataclass(frozen=True)
class Landed:
    """A file in a date's folder. `name` is its path from the landing folder."""

    path: Path
    name: str
    folder_date: date
    # The size, time and hash of a document that is in the inbox, and so has no file.
    identity: tuple[int, int, str] | None = None


@dataclass(frozen=True)
class Delivery:
    """One content of one file, or the `rows` of one import from a database."""

    path: Path | None
    extract: Extract
    receipt: Receipt
    rows: Rows | None = None

    @property
    def is_gone(self) -> bool:
        """Whether an earlier attempt at this date loaded it, and it cannot be read again."""
        return self.path is None and self.rows is None

    @property
    def name(self) -> str:
        return self.receipt.file

    @property
    def load_type(self) -> str:
        return self.receipt.load_type

    @property
    def position(self) -> tuple[date, bool, int, bool, str]:
        """Files apply in this order."""
        is_full, is_deletion = self.load_type == "full", self.load_type == "deletion"
        return self.receipt.folder_date, not is_full, self.extract.load_order, is_deletion, self.name


def entries(folder: Path) -> list[Path]:
    """A folder's entries, without the hidden files, markers and lock files that programs leave."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "_", "~")))


def scan(landing: Path, source: str, day: date) -> tuple[list[Landed], list[str]]:
    """A source's files up to a date, and the names of whatever is not a file in a date's folder."""
    files, strays = [], []
    for folder in entries(landing / source) if (landing / source).is_dir() else []:
        try:
            folder_date = date.fromisoformat(folder.name)
            paths = entries(folder) if folder_date <= day else []
        except (ValueError, NotADirectoryError):
            strays.append(f"{source}/{folder.name}")
            continue
        for path in paths:
            name = f"{source}/{folder.name}/{path.name}"
            if path.is_file():
                files.append(Landed(path, name, folder_date))
            else:
                strays.append(name)
    return files, strays


def stem(name: str) -> str:
    return SUFFIX.sub("", PurePosixPath(name).name).lower()


def match(feed: Feed, file: Landed) -> tuple[Extract, str, str] | None:
    """The first extract whose pattern fits, with the file's part and load type."""
    if not SUFFIX.search(file.name):
        return None
    name = stem(file.name)
    for extract in feed.extracts:
        if not extract.reads(file.name):
            continue
        if DELETED not in name or DELETED in extract.pattern.lower():
            if part := extract.part_of(name):
                return extract, part, extract.load_type
        elif extract.load_type != "full" and (part := extract.part_of(name.replace(DELETED, ""))):
            return extract, part, "deletion"
    return None


def deliveries(
    feed: Feed, files: list[Landed], latest: Mapping[str, Receipt], day: date
) -> Iterator[Delivery]:
    """`latest` is the newest receipt of each file."""
    for file in files:
        if matched := match(feed, file):
            extract, part, load_type = matched
            yield Delivery(
                file.path, extract, receipt_of(file, extract, part, load_type, latest.get(file.name), day)
            )


def receipt_of(
    file: Landed, extract: Extract, part: str, load_type: str, last: Receipt | None, day: date
) -> Receipt:
    size, modified, sha256 = file.identity or _identify(file, last, day)
    return Receipt(
        business_date=day,
        source=extract.source,
        input_table=extract.input_table,
        file=file.name,
        folder_date=file.folder_date,
        extract=extract.extract,
        part=part,
        load_type=load_type,
        status="loaded",
        sha256=sha256,
        bytes=size,
        modified_ns=modified,
        mapping_hash=extract.mapping_hash,
    )


def _identify(file: Landed, known: Receipt | None, day: date) -> tuple[int, int, str]:
    try:
        stat = file.path.stat()
        stamp = (stat.st_size, stat.st_mtime_ns)
        # A correction of this date's file can follow too soon for its time stamp to differ.
        if known and known.business_date < day and (known.bytes, known.modified_ns) == stamp:
            return *stamp, known.sha256
        return *stamp, file_digest(file.path)
    except OSError as error:
        raise Refusal(f"{file.name} cannot be read: {error.strerror}. Check its permissions.") from None
