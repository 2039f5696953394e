"""Reads a file of JSON lines as batches of events."""

import gzip
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.records import MAX_BYTES
from fincrime_graph.detect.stream.regular import read_regular
from fincrime_graph.errors import Refusal

BLOCK_BYTES = 8 << 20
# Small enough for the processor's cache, and for an odd line to slow few others.
_PIECE_BYTES = 2 << 20


@dataclass(frozen=True)
class Lines:
    events: pa.Table
    # The number of each bad line, and what is wrong with it.
    faults: list[tuple[int, str]]


def read_lines(path: Path, decoder: Decoder, block_bytes: int = BLOCK_BYTES) -> Iterator[Lines]:
    """The next batch is read on another core while the caller works on this one."""
    batches = _batches(path, decoder, block_bytes)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            yield batch


def _batches(path: Path, decoder: Decoder, size: int) -> Iterator[Lines]:
    count = -(-size // _PIECE_BYTES)
    pieces = _decoded(read_blocks(path, size // count), decoder)
    while some := list(islice(pieces, count)):
        events = pa.concat_tables(piece.events for piece in some)
        yield Lines(events, [fault for piece in some for fault in piece.faults])


def _decoded(blocks: Iterator[bytes], decoder: Decoder) -> Iterator[Lines]:
    first = 1
    for block in blocks:
        if (events := read_regular(block, decoder)) is not None:
            yield Lines(events, [])
            first += len(events)
        else:
            lines = block.split(b"\n")
            decoded = decoder.decode(lines)
            yield Lines(
                decoded.events, [(first + at, why) for at, why in decoded.faults if lines[at].strip()]
            )
            first += len(lines)


def read_blocks(path: Path, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Whole lines, without the last line break."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if file.peek(3).startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise Refusal(f"{path} is UTF-16. Save it as UTF-8.")
            while block := file.read(size):
                # Enough is kept of an endless line for it to be refused as too long.
                rest = passed = b"" if block.endswith(b"\n") else file.readline(MAX_BYTES + 1)
                while passed and not passed.endswith(b"\n"):
                    passed = file.readline(size)
                yield block + rest.removesuffix(b"\n") if rest else block.removesuffix(b"\n")
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise Refusal(f"{path} cannot be read: {reason}. Nothing was written.") from None
