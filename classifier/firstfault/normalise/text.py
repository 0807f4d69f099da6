"""One log as plain rows. A row is a line, or one redraw of a progress bar."""

from collections.abc import Sequence

import numpy as np

from firstfault.normalise.carriers.numbered import NO_ORIGIN, Lines, Origin
from firstfault.normalise.carriers.peel import peeled
from firstfault.normalise.carriers.wrapping import unwrapped
from firstfault.normalise.lines import shown_name
from firstfault.normalise.restore import is_packed, may_be_packed, restore_lines
from firstfault.read.alarms import ALARM
from firstfault.read.excerpt import weight
from firstfault.read.scan import Offsets, cut_lines, line_ends

__all__ = ["LogText", "Origin"]

_LONGEST_TO_RESTORE = 8 << 20


class LogText:
    """Rows are in the order in which they were printed, so their line numbers need not rise."""

    # A job may have tens of thousands of these.
    __slots__ = (
        "_newlines",
        "_numbers",
        "_origin",
        "alarm_texts",
        "alarms",
        "cut_short",
        "data",
        "ends",
        "name",
        "path",
    )

    def __init__(self, path: str, lines: Lines, *, cut_short: bool = False) -> None:
        self.path = path
        self.name = path if (name := shown_name(path)) == path else name
        self.cut_short = cut_short
        lines = peeled(lines)
        self.ends = line_ends(lines.data)
        if (joined := unwrapped(lines, self.ends)) is not lines:
            lines = peeled(joined)
            self.ends = line_ends(lines.data)
        self.data, self._numbers, self._origin = lines
        self._scan()
        self._restore()
        self._newlines = _line_feeds(self.data, self.ends)

    def _scan(self) -> None:
        self.alarms = ALARM.lines(self.data, self.ends)
        self.alarm_texts = cut_lines(self.data, self.ends, self.alarms)

    def _restore(self) -> None:
        one_line = self.data.find(b"\n") == len(self.data) - 1
        if not (one_line or may_be_packed(self.alarm_texts)):
            return
        alarms = zip(self.alarms.tolist(), self.alarm_texts, strict=True)
        packed = [row for row, raw in alarms if one_line or is_packed(raw)]
        pieces: list[bytes] = []
        reached, size = len(self.data), 0
        for row in reversed(packed):
            if size + len(raw := self.raw(row)) > _LONGEST_TO_RESTORE and pieces:
                break
            size += weight(restored := restore_lines(raw))
            if restored != raw:
                pieces += (self.data[self.ends[row] : reached], restored)
                reached = self.start(row)
        if pieces:
            self.data = b"".join([self.data[:reached], *reversed(pieces)])
            self.ends = line_ends(self.data)
            self._scan()

    def __len__(self) -> int:
        return len(self.ends)

    def start(self, row: int) -> int:
        return self.ends.item(row - 1) + 1 if row else 0

    def row_at(self, offset: int) -> int:
        return int(self.ends.searchsorted(offset))

    def raw(self, row: int) -> bytes:
        return self.data[self.start(row) : self.ends.item(row)]

    def line_number(self, row: int) -> int:
        """As `grep -n` counts."""
        line = self._line(row)
        return line + 1 if self._numbers is None else int(self._numbers[line])

    def line_numbers(self, rows: Offsets) -> Offsets:
        lines = self._newlines.searchsorted(self.ends[rows])
        return lines + 1 if self._numbers is None else self._numbers[lines]

    def rows_of(self, line: int) -> Sequence[int]:
        """The rows that came from a line of the file: none if it was not kept, many if it is a record or a bar."""
        rows: list[int] = np.flatnonzero(self.line_numbers(np.arange(len(self))) == line).tolist()
        return rows

    def origin(self, row: int) -> Origin:
        return self._origin(self._line(row)) if self._origin else NO_ORIGIN

    def _line(self, row: int) -> int:
        return row if self._newlines is self.ends else int(self._newlines.searchsorted(self.ends[row]))


def _line_feeds(data: bytes, ends: Offsets) -> Offsets:
    return ends.compress(np.frombuffer(data, dtype=np.uint8)[ends] == ord("\n")) if ord("\r") in data else ends
