"""Opens a plain or gzipped file, and refuses one that unpacks to far more than real data does."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fincrime_graph.errors import Refusal

# Extracts unpack to 5 or 10 times their size, and one row repeated to 400 times or more.
MOST_RATIO, ANY_RATIO_BYTES = 200, 32 * 2**20


class BadPacking(Refusal):
    def __init__(self, where: str, problem: str, remedy: str) -> None:
        super().__init__(f"{where} {problem}. {remedy}.")
        self.problem = problem


def check_ratio(where: str, packed: int, unpacked: int) -> None:
    if unpacked > ANY_RATIO_BYTES + MOST_RATIO * packed:
        problem = f"unpacks to over {MOST_RATIO} times its size"
        raise BadPacking(where, problem, "If it is sound, land it unpacked, or in smaller files")


@contextmanager
def unpacked(path: Path, where: str) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        yield io.BufferedReader(_Gunzipped(file, where), 2**16) if path.suffix.lower() == ".gz" else file


class _Gunzipped(io.RawIOBase):
    def __init__(self, file: BinaryIO, where: str) -> None:
        self._file, self._where, self._stream = file, where, gzip.GzipFile(fileobj=file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._stream.readinto1(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise BadPacking(self._where, "is truncated or is not gzip", "Have it sent again") from None
        check_ratio(self._where, self._file.tell(), self._stream.tell())
        return size
