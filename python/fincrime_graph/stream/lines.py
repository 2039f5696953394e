"""Reads a file of JSON lines as batches of events."""

import gzip
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.stream.messages import Decoder
from fincrime_graph.stream.records import MAX_BYTES

BLOCK_BYTES = 8 << 20


@dataclass(frozen=True)
class Lines:
    events: pa.Table
    # The number of each bad line, and what is wrong with it.
    faults: list[tuple[int, str]]


def read_lines(path: Path, decoder: Decoder, block_bytes: int = BLOCK_BYTES) -> Iterator[Lines]:
    """The next batch is read on another core while the caller works on this one."""
    batches = _decoded(path, decoder, block_bytes)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            yield batch


def _decoded(path: Path, decoder: Decoder, block_bytes: int) -> Iterator[Lines]:
    first = 1
    for block in _blocks(path, block_bytes):
        lines = block.split(b"\n")
        decoded = decoder.decode(lines)
        faults = [(first + at, reason) for at, reason in decoded.faults if lines[at].strip()]
        yield Lines(decoded.events, faults)
        first += len(lines)


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """Whole lines, without the last line break."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            rest = file.read(len(BOM_UTF8)).removeprefix(BOM_UTF8)
            if rest.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise Refusal(f"{path} is UTF-16. Save it as UTF-8.")
            while block := file.read(size):
                lines, line_break, after = block.rpartition(b"\n")
                if line_break:
                    yield rest + lines
                    rest = b""
                # Enough is kept of an endless line for it to be refused as too long.
                rest = (rest + after)[: MAX_BYTES + 1]
            if rest:
                yield rest
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise Refusal(f"{path} cannot be read: {reason}. Nothing was written.") from None
