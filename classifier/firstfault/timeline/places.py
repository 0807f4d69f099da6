"""Where in a job's logs something was printed."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from firstfault.timeline.process import Line, Process


class Rows(Protocol):
    """One log as parsed rows, in time order. A row is a line, or one redraw of a progress bar."""

    name: str
    is_page: bool
    """Whether a person wrote it, such as an issue, with output pasted in."""
    is_system: bool
    """Whether it is a node's or a scheduler's log. Only the rows that a dialect knows are then messages."""

    def __len__(self) -> int: ...

    def line(self, row: int) -> Line: ...

    def line_number(self, row: int) -> int:
        """In the file as given, as `grep -n` counts."""

    def process(self, row: int) -> Process:
        """The row's writer, with all that the roster knows of it."""

    def complete(self, process: Process) -> Process:
        """Adds what the roster knows of a process that this log names."""

    def seconds(self, printed: str | None) -> float | None:
        """A printed time as seconds since 1970, its zone left aside. A missing year or day is the job's."""

    def time_near(self, row: int) -> float | None:
        """The time of a row, or else of the nearest earlier row that has one."""

    def surroundings(self, row: int) -> Callable[[], list[tuple[int, str]]]:
        """Gives the rows around one as printed, with their line numbers, from a copy that lets the log go."""

    def printed(self, first: int, last: int) -> str:
        """The rows from `first` up to `last`, with their prefixes but no control codes. Quicker than `line`."""

    def progress_rows(self) -> list[int]:
        """The last rows that report a step."""

    def ranks(self) -> set[int]:
        """The ranks that write to this log."""


class Place(NamedTuple):
    log: Rows
    row: int

    @property
    def file(self) -> str:
        return self.log.name

    @property
    def line_number(self) -> int:
        return self.log.line_number(self.row)

    @property
    def line(self) -> Line:
        return self.log.line(self.row)

    @property
    def process(self) -> Process:
        return self.log.process(self.row)

    @property
    def rank(self) -> int | None:
        """As `process.rank`, but quick where the row states it."""
        return self.process.rank if (rank := self.line.process.rank) is None else rank

    @property
    def time(self) -> float | None:
        return self.log.seconds(self.line.time)
