"""The kinds of event that every job has. A dialect may add kinds of its own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from firstfault.diagnosis import Frame
from firstfault.timeline.places import Place
from firstfault.timeline.process import UNKNOWN_PROCESS, Process


@dataclass(eq=False, slots=True)
class Event:
    place: Place
    about: Process = field(default=UNKNOWN_PROCESS, kw_only=True)
    """The process that the text names, where a launcher or a tool speaks of another one than itself."""
    stated_time: str | None = field(default=None, kw_only=True)
    """A time that the text gives, where the row's prefix has none."""

    @property
    def process(self) -> Process:
        """Whose event it is."""
        if self.about is UNKNOWN_PROCESS:
            return self.place.process
        return self.place.log.complete(self.about)

    @property
    def time(self) -> float | None:
        return self.place.log.seconds(self.stated_time or self.place.line.time)


@dataclass(eq=False, slots=True)
class Progress(Event):
    """The job took steps between this row and its log's next message."""

    steps: int


@dataclass(eq=False, slots=True)
class Started(Event):
    """Lines that opened the log are printed again between this row and its next message."""

    repeated: frozenset[int]
    """Which of them, by their position."""
    opening: int
    """How many there are."""


@dataclass(eq=False, slots=True)
class Section(Event):
    """Rows that belong to the process `about`, whoever printed them: an entry of a launcher's summary, say."""

    last_row: int
    failed_first: bool | None = None
    """Whether the launcher saw this process fail before the others, if it says."""
    is_code: bool = False
    """Whether the rows are a listing of source or settings, whose alarming words never happened."""


class SourceFrame(NamedTuple):
    frame: Frame
    code: str


@dataclass(frozen=True, slots=True)
class Traceback:
    first_row: int
    frames: Callable[[], list[SourceFrame]]
    """Outermost first. Few tracebacks are asked for these, so they are read on demand."""
    printed: Callable[[], list[str]]
    """Its rows without their prefixes, up to the message."""
    innermost: str
    """The innermost frame, as file name and function."""
    outermost: str
    """The file of the outermost frame: the script that was run, if nothing caught the exception."""
    source: str
    """The innermost line of code that does more than raise."""
    depth: int
    logged_as: int
    """The severity of the logger's line that introduces it, if one does."""
    follows_another: bool
    leads_to_another: bool
    """Its place in a chain of exceptions."""
    reaches_program_start: bool
    """A traceback that was caught and printed starts where it was caught."""
    in_background: bool
    """Whether Python reports it from a side thread or a finaliser, and goes on."""


class Output(NamedTuple):
    """What a log holds after a message."""

    rows: int = 0
    ordinary: int = 0
    """Rows that are neither alarming nor part of an error report, a shutdown or a monitor's output."""
    ordinary_to_next: int = 0
    """Those before the next message."""
    own: int | None = None
    """Those of the message's own process, where a prefix tells."""
    kinds: int = 0
    """How many different lines the log's last ordinary rows are."""
    familiar: float = 0.0
    """The share of those that were also printed before the message, as by a program that goes on."""


@dataclass(eq=False, slots=True)
class Message(Event):
    """A line that could be the job's first fault. A dialect makes it with its place; `chunk` adds the rest."""

    text: str = field(default="", kw_only=True)
    """What to quote."""
    whole: str = field(default="", kw_only=True)
    """The text, with the rows that complete it."""
    masked: str = field(default="", kw_only=True)
    traceback: Traceback | None = field(default=None, kw_only=True)
    section: Section | None = field(default=None, kw_only=True)
    copies: list[Place] = field(default_factory=list, kw_only=True)
    """Where the same line was printed at about the same point of the job, this row included."""
    occurrences: int = field(default=1, kw_only=True)
    """How often the job printed it in all. Zero for a row that is here only as a process's last output."""
    output: Output = field(default=Output(), kw_only=True)
    said_to_go_on: bool = field(default=False, kw_only=True)
    """Whether it, or the row after it, speaks of a retry or a fallback."""
    asked_for: bool = field(default=False, kw_only=True)
    """Whether the caller wanted its row, as teaching does."""
    in_prose: bool = field(default=False, kw_only=True)
    in_fence: bool = field(default=False, kw_only=True)
    """On a page: whether it reads as the writer's own words, and whether it is in a code block."""
    in_title: float = field(default=0.0, kw_only=True)
    """On a page: how like the title it is."""

    @property
    def is_a_ranks_last(self) -> bool:
        """PyTorch puts "[rank3]:" only before a traceback that nothing caught."""
        line = self.place.line
        return bool(self.traceback and not line.severity and (line.tag or "").startswith("[rank"))

    @property
    def killed_its_process(self) -> bool:
        """Whether its form alone shows that."""
        raised, after = self.traceback, self.output
        went_on = after.familiar > 0.5 if after.own is None else after.own > 0
        went_on = went_on and not self.is_a_ranks_last
        return bool(raised and raised.reaches_program_start and not raised.in_background and not went_on)


@dataclass(eq=False, slots=True)
class Reported(Message):
    """An alarming line, or a process's last output."""


@dataclass(eq=False, slots=True)
class Raised(Message):
    """An exception, with or without its traceback."""


@dataclass(eq=False, slots=True)
class FailedCheck(Message):
    """A test or a linter failed. The checks of one run fail independently of each other."""

    check: str


@dataclass(eq=False, slots=True)
class Exited(Message):
    """A launcher, a shell or a crash handler says that a process ended badly."""

    code: int | None = None
    """Negative for a signal."""


@dataclass(eq=False, slots=True)
class TornDown(Message):
    """A launcher ends the other processes because one has failed."""


@dataclass(eq=False, slots=True)
class Notice(Message):
    """The scheduler, the kernel or a cluster's controller speaks. The host that printed it is not its subject."""

    subject: str | None = None
    """The node that it is about, if it names one."""
    severity: int = 0
    """What the writer's own catalogue makes of it, from INFO for routine to FATAL for a broken node; else 0."""


class Tie(NamedTuple):
    """One line's word that these names are one process's, or one node's."""

    process: Process
    world_size: int | None = None
    launcher: bool = False
    """Whether the line shows that a task or a node runs a launcher, which starts several ranks."""
