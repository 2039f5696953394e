"""Tells the lines of a file that were loaded before from the rest, by their digests."""

from collections.abc import Callable

import numpy as np
import xxhash
from numpy.typing import NDArray

from fincrime_graph.digest import digest
from fincrime_graph.ingest.landing.header import Header

Digests = NDArray[np.uint64]


class Known:
    """A set of digests. They are evenly spread, so most have a slot of their own, by their first bits."""

    def __init__(self, digests: Digests) -> None:
        self.digests = np.sort(digests)
        bits = len(digests).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        self._slots = np.zeros(2**bits, np.uint64)
        self._slots[self.digests >> self._shift] = self.digests

    def __len__(self) -> int:
        return len(self.digests)

    def holds(self, digests: Digests) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._slots[digests >> self._shift] == digests
        if len(self):
            rest = digests[~found]
            found[~found] = self.digests.take(np.searchsorted(self.digests, rest), mode="clip") == rest
        return found

    def without(self, digests: Digests) -> "Known":
        return Known(self.digests[~np.isin(self.digests, digests)])


NOTHING = Known(np.zeros(0, np.uint64))


class Sieve:
    """Serves one reading of one file.

    The same text is another row under another header or mapping, so a line's digest is mixed with the
    file's layout. `reading` gives all that decides how a line is read but the header. With `header_only`, no line is.
    """

    def __init__(self, known: Known, reading: Callable[[], object], header_only: bool = False) -> None:
        self._known, self._reading, self.header_only = known, reading, header_only
        self._header: object = None
        self._at_start = self.layout = np.uint64(0)
        self._passed: list[Digests] = [np.zeros(0, np.uint64)]
        self._read: list[Digests] = [np.zeros(0, np.uint64)]
        self._lines: list[NDArray[np.int64]] = [np.zeros(0, np.int64)]

    def start(self, header: Header) -> None:
        self._header = header.delimiter, header.cells
        self._at_start = self._layout()

    def end(self) -> None:
        """Reading a file can settle a format, so the layout to remember may be another than at the start."""
        self.layout = self._layout()

    def look(self, lines: list[bytes]) -> tuple[Digests, NDArray[np.bool_]]:
        """Each line's digest, and whether it is known."""
        digests = np.fromiter(map(xxhash.xxh3_64_intdigest, lines), np.uint64, len(lines)) ^ self._at_start
        return digests, self._known.holds(digests)

    def note(self, lines: NDArray[np.int64], digests: Digests, is_known: NDArray[np.bool_]) -> None:
        """These lines turned out to be one whole row each. The known ones were passed over."""
        self._passed.append(digests[is_known])
        self._read.append(digests[~is_known])
        self._lines.append(lines[~is_known])

    @property
    def passed(self) -> Digests:
        return np.concatenate(self._passed)

    def digests_at(self, lines: NDArray[np.int64]) -> Digests:
        """For rows that were read, the digests by which to know them again. 0 for a row of several lines."""
        noted = np.concatenate(self._lines)
        by_line = np.zeros(max(noted.max(initial=0), lines.max(initial=0)) + 1, np.uint64)
        by_line[noted] = np.concatenate(self._read) ^ self._at_start ^ self.layout
        return by_line[lines]

    def _layout(self) -> np.uint64:
        return np.uint64(int(digest(self._header, self._reading())[:16], 16))
