"""Finds the lines that match a pattern, in C.

A line here ends at a line feed or at a carriage return, so each redraw of a progress bar is a line of its own.
"""

from collections.abc import Sequence
from contextlib import suppress

import hyperscan
import numpy as np
from numpy.typing import NDArray

from firstfault.read.scanner import Scanner

Offsets = NDArray[np.int64]


class LinePattern(Scanner):
    """A pattern that reports each line at most once."""

    def __init__(self, pattern: str, *, caseless: bool = True, also: Sequence[str] = ()) -> None:
        """Each pattern in `also` matches up to the end of its line, and may report that line once more."""
        self.source = pattern
        expressions = [rf"{each}[\r\n]".encode() for each in (rf"(?:{pattern})[^\r\n]*", *also)]
        super().__init__(expressions, hyperscan.HS_FLAG_CASELESS if caseless else 0)

    def lines(self, data: bytes, ends: Offsets) -> Offsets:
        """The indexes, into `ends`, of the lines that match."""
        found: list[int] = []
        add = found.append
        self.scan(data, lambda _id, _start, end, _flags, _context: add(end))
        return ends.searchsorted(np.array(found, dtype=np.int64) - 1)

    def is_in(self, text: bytes) -> bool:
        return bool(self.first_offsets(text + b"\n", 1))

    def first_offsets(self, data: bytes, limit: int) -> list[int]:
        """Where the first `limit` matching lines end."""
        found: list[int] = []

        def add(_id: int, _start: int, end: int, _flags: int, _context: object) -> bool:
            found.append(end - 1)
            return len(found) >= limit

        with suppress(hyperscan.ScanTerminated):
            self.scan(data, add)
        return found


def line_ends(data: bytes) -> Offsets:
    codes = np.frombuffer(data, dtype=np.uint8)
    ends: Offsets = ((codes == 10) | (codes == 13) if 13 in data else codes == 10).nonzero()[0]
    return ends.copy()  # it was a view, which costs each of a job's files a second array


def cut_lines(data: bytes, ends: Offsets, lines: Offsets) -> list[bytes]:
    starts = (ends[lines - 1] + 1) * (lines > 0)
    return [data[start:end] for start, end in zip(starts.tolist(), ends[lines].tolist(), strict=True)]


def sample_lines(data: bytes, count: int) -> list[bytes]:
    """About `count` lines each from the start, from all over and from the end, without the blank ones."""
    size = 400 * count
    first, last = data[:size].split(b"\n", count)[:-1], data[-size:].rsplit(b"\n", count + 1)[1:]
    starts = sorted({data.rfind(b"\n", 0, len(data) * part // count) + 1 for part in range(count)})
    return [
        line for line in (*first, *(data[start : data.find(b"\n", start)] for start in starts), *last) if line.strip()
    ]
