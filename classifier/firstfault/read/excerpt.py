"""Keeps a bounded part of a log of any size: its start, its end, and the surroundings of each kind of alarm between."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from firstfault.read.scan import ALARM, cut_lines, line_ends, most_telling, templates

_WINDOW_BYTES = 6 << 10  # on either side of an alarm
_ALARMS_PER_BLOCK = 48
_LONGEST_LINE = 1 << 20


class Passage(NamedTuple):
    offset: int
    line: int
    data: bytes


@dataclass(frozen=True)
class Excerpt:
    name: str
    passages: list[Passage]
    cut_short: bool = False

    @property
    def size(self) -> int:
        return sum(len(passage.data) for passage in self.passages)

    def shrunk(self, budget: int) -> "Excerpt":
        if self.size <= budget:
            return self
        return replace(self, passages=condense(_slices(self.passages, max(budget // 4, 256)), budget))


def numbered(blocks: Iterable[bytes]) -> Iterator[Passage]:
    offset, line = 0, 1
    for block in blocks:
        yield Passage(offset, line, block)
        offset += len(block)
        line += _newlines(block, len(block))


def condense(passages: Iterable[Passage], budget: int) -> list[Passage]:
    """A log of up to half the budget is kept whole. Of a longer one, the earlier part is sieved."""
    sieve = _Sieve(budget // 2)
    recent: deque[Passage] = deque()
    size = 0
    for passage in passages:
        recent.append(passage)
        size += len(passage.data)
        while size > budget // 2 and len(recent) > 1:
            size -= len(recent[0].data)
            sieve.add(recent.popleft())
    return [*sieve.kept(), *recent]


class _Sieve:
    """Holds a window on the first and on the latest copy of each alarm."""

    def __init__(self, budget: int) -> None:
        self._radius = min(_WINDOW_BYTES, max(budget // 16, 512))
        self._capacity = max(budget // (4 * self._radius), 2)
        self._opening: list[Passage] = []
        self._first: dict[bytes, Passage] = {}
        self._latest: dict[bytes, Passage] = {}

    def add(self, block: Passage) -> None:
        data = block.data if block.data.endswith((b"\n", b"\r")) else block.data + b"\n"
        ends = line_ends(data)
        newlines = ends[np.frombuffer(data, dtype=np.uint8)[ends] == 10]
        alarms = ALARM.lines(data, ends)
        lines = cut_lines(data, ends, alarms)
        keys = templates(lines)
        last_copies = list(dict(zip(keys, range(len(keys)), strict=True)).values())

        def window(line: int) -> Passage:
            start, end = int(ends[line - 1]) + 1 if line else 0, int(ends[line])
            before = int(ends.searchsorted(start - self._radius))
            start = int(ends[before]) + 1 if start > self._radius else 0
            end = min(int(ends[max(int(ends.searchsorted(end + self._radius)) - 1, line)]) + 1, start + _LONGEST_LINE)
            return Passage(block.offset + start, block.line + int(newlines.searchsorted(start)), block.data[start:end])

        self._opening = self._opening or [window(0)]
        for position in most_telling([lines[copy] for copy in last_copies], _ALARMS_PER_BLOCK):
            key = keys[last_copies[position]]
            if key not in self._first and len(self._first) < self._capacity:
                self._first[key] = window(alarms[keys.index(key)])
            self._latest.pop(key, None)
            self._latest[key] = window(alarms[last_copies[position]])
        if len(self._latest) > self._capacity:
            self._forget()

    def _forget(self) -> None:
        keys = list(self._latest)
        self._latest = {keys[kept]: self._latest[keys[kept]] for kept in most_telling(keys, self._capacity // 4 or 1)}

    def kept(self) -> Iterator[Passage]:
        reached = 0
        for offset, line, data in sorted([*self._opening, *self._first.values(), *self._latest.values()]):
            overlap = max(reached - offset, 0)
            if overlap < len(data):
                yield Passage(offset + overlap, line + _newlines(data, overlap), data[overlap:])
                reached = offset + len(data)


def _newlines(data: bytes, end: int) -> int:
    return int(np.count_nonzero(np.frombuffer(data, dtype=np.uint8, count=end) == 10))


def _slices(passages: Iterable[Passage], size: int) -> Iterator[Passage]:
    for offset, line, data in passages:
        start = 0
        while start < len(data):
            end = data.find(b"\n", start + size, start + 2 * size) + 1 or start + 2 * size
            yield Passage(offset + start, line, data[start:end])
            line += data.count(b"\n", start, end)
            start = end
