"""One log as parsed rows, each tied to the process that printed it."""

import re
from bisect import bisect_right
from collections.abc import Callable
from datetime import datetime
from functools import cached_property, partial

import numpy as np

from firstfault.chunk.pages import is_page
from firstfault.chunk.progress import last_progress_rows
from firstfault.normalise.carriers.numbered import NO_ORIGIN
from firstfault.normalise.lines import parse_line, readable
from firstfault.normalise.text import LogText
from firstfault.read.scan import cut_lines
from firstfault.timeline.process import UNKNOWN_PROCESS, Line, Process
from firstfault.timeline.roster import Roster
from firstfault.timeline.times import moment

_NEARBY_ROWS = 12
_ROWS_TO_A_TIME = 60
_SURVEY_BYTES = 4 << 20
_OPENING = re.compile(rb"[\r\n](?:[^\r\n\[]{0,30}\[[a-z]{0,30}[\d,]{1,12}\]| *\d{1,5}: )")  # "[rank3]", " 3: "


class LogRows:
    """Implements `dialects.base.Source`, and so `timeline.places.Rows`."""

    def __init__(self, text: LogText, named: Process, roster: Roster, date: datetime | None) -> None:
        """`named` is the process that the file's name gives."""
        self.text = text
        self.name, self.data, self.named = text.name, text.data, named
        self.is_page = is_page(text.data)
        self.is_system = False
        self._roster, self._date = roster, date
        self._parsed: dict[int, Line] = {}
        self.sections: list[tuple[int, int, Process]] = []

    def __len__(self) -> int:
        return len(self.text)

    def raw(self, row: int) -> bytes:
        return self.text.raw(row)

    def start(self, row: int) -> int:
        return self.text.start(row)

    def row_at(self, offset: int) -> int:
        return self.text.row_at(offset)

    def line_number(self, row: int) -> int:
        return self.text.line_number(row)

    def surroundings(self, row: int) -> Callable[[], list[tuple[int, str]]]:
        before = self._numbered(max(row - 2 * _NEARBY_ROWS, 0), row)
        after = self._numbered(row, min(row + 2 * _NEARBY_ROWS, len(self)))
        return partial(_as_text, before[-_NEARBY_ROWS:] + after[: _NEARBY_ROWS + 1])

    def _numbered(self, first: int, last: int) -> list[tuple[int, bytes]]:
        """The rows that are not empty, with their line numbers."""
        rows = np.arange(first, last)
        pairs = zip(self.text.line_numbers(rows).tolist(), cut_lines(self.data, self.text.ends, rows), strict=True)
        return [(number, raw) for number, raw in pairs if raw]

    def printed(self, first: int, last: int) -> str:
        return "".join(f"{readable(raw)}\n" for raw in self.data[self.start(first) : self.start(last)].splitlines())

    def readable(self, raw: bytes) -> str:
        return readable(raw)

    def parse(self, raw: bytes) -> Line:
        return parse_line(raw)

    def line(self, row: int) -> Line:
        if (line := self._parsed.get(row)) is None:
            line = self._parsed[row] = self.read_line(row)
        return line

    def read_line(self, row: int) -> Line:
        """As `line`, but nothing is kept."""
        line, origin = parse_line(self.text.raw(row)), self.text.origin(row)
        if origin is not NO_ORIGIN:
            carried = Process(origin.rank, host=origin.node, pod=origin.pod)
            process = line.process if carried == UNKNOWN_PROCESS else line.process.filled_from(carried)
            line = line._replace(
                process=process, time=origin.time or line.time, severity=line.severity or origin.severity
            )
        return line if self.named is UNKNOWN_PROCESS else line._replace(process=line.process.filled_from(self.named))

    def amend(self, row: int, **changes: object) -> None:
        self._parsed[row] = self.line(row)._replace(**changes)  # type: ignore[arg-type]

    def attribute(self, first: int, last: int, process: Process) -> None:
        """Puts rows down to a process. Calls come in the order of their rows."""
        self.sections.append((first, last, process))

    def process(self, row: int) -> Process:
        process = self.line(row).process
        if process.rank is None and (position := bisect_right(self.sections, row, key=lambda each: each[0])):
            _, last, about = self.sections[position - 1]
            process = about.filled_from(process) if row <= last else process
        return self.complete(process)

    def complete(self, process: Process) -> Process:
        return self._roster.complete(process, self.name)

    def seconds(self, printed: str | None) -> float | None:
        when = moment(printed, self._date) if printed else None
        return when.timestamp() if when else None

    def time_near(self, row: int) -> float | None:
        for earlier in range(row, max(row - _ROWS_TO_A_TIME, -1), -1):
            could_have_one = earlier in self._parsed or self.raw(earlier).count(b":", 0, 200) > 1 or earlier == row
            if could_have_one and (time := self.seconds(self.line(earlier).time)) is not None:
                return time
        return None

    def progress_rows(self) -> list[int]:
        rows: list[int] = last_progress_rows(self.text).tolist()
        return rows

    def ranks(self) -> set[int]:
        openings = set(_OPENING.findall(b"\n" + self.data[:_SURVEY_BYTES]))
        processes = {
            parse_line(opening[1:].rstrip() + (b": -" if opening.endswith(b"]") else b" -")).process
            for opening in openings
        }
        ranks = (self.complete(process).rank for process in (*processes, self.named))
        return {rank for rank in ranks if rank is not None}

    def writer(self, row: int) -> object:
        """Equal for two rows of one writer, as far as a carrier tells."""
        origin = self.text.origin(row)
        return origin.pod, origin.node, origin.rank, origin.writer

    @cached_property
    def has_carried_writers(self) -> bool:
        if self.text.origin(0) is NO_ORIGIN:
            return False
        return len({self.writer(row) for row in range(len(self) - 1, -1, -(len(self) // 256 + 1))}) > 1

    def own_rows(self, row: int, start: int, end: int) -> list[bytes]:
        """The rows are whole: half a secret is not masked."""
        first, last = self.row_at(start), min(self.row_at(end - 1), len(self) - 1)
        first += self.start(first) < start
        if not end or first > last:
            return []
        if self.has_carried_writers:
            writer = self.writer(row)
            rows = [self.raw(each) for each in range(first, last + 1) if self.writer(each) == writer]
        else:
            rows = self.data[self.start(first) : self.start(last + 1)].splitlines()
        tag = (self.line(row).tag or "").encode()
        if not tag or tag not in self.raw(row):
            return list(filter(None, rows))
        if tag[:1].isdigit() and tag.endswith(b":"):
            return [text for text in rows if text.lstrip().startswith(tag)]
        return [text for text in rows if tag in text]


def _as_text(rows: list[tuple[int, bytes]]) -> list[tuple[int, str]]:
    return [(number, readable(raw)) for number, raw in rows]
