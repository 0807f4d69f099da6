"""What a dialect is made of. CONTRIBUTING.md shows how to add one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from firstfault.timeline.events import Event, Exited, Tie
from firstfault.timeline.places import Place, Rows
from firstfault.timeline.process import Line, Process

SIGNALS = {
    **{"SIGHUP": 1, "SIGINT": 2, "SIGQUIT": 3, "SIGILL": 4, "SIGTRAP": 5, "SIGABRT": 6, "SIGBUS": 7, "SIGFPE": 8},
    **{"SIGKILL": 9, "SIGUSR1": 10, "SIGSEGV": 11, "SIGUSR2": 12, "SIGPIPE": 13, "SIGALRM": 14, "SIGTERM": 15},
    **{"SIGXCPU": 24, "SIGXFSZ": 25},
}
"""As on Linux, where the jobs ran, whatever this machine is."""
SIGNAL_NAMES = {number: name for name, number in SIGNALS.items()}
SIGNAL_PHRASES = {
    **{"Hangup": 1, "Interrupt": 2, "Quit": 3, "Illegal instruction": 4, "Trace/breakpoint trap": 5, "Aborted": 6},
    **{"Bus error": 7, "Floating point exception": 8, "Killed": 9, "Segmentation fault": 11, "Terminated": 15},
    **{"User defined signal 1": 10, "User defined signal 2": 12, "Broken pipe": 13, "Alarm clock": 14},
    **{"CPU time limit exceeded": 24, "File size limit exceeded": 25},
}
"""What strsignal(3) calls them."""
SIGNAL_PHRASE = "|".join(SIGNAL_PHRASES)
GOES_ON = re.compile(
    r"[Rr]etry(?:ing| \d| in)|[Aa]ttempt \d|[Ff]all(?:ing)? ?back|[Ss]kipping|[Ii]gnoring|[Cc]ontinuing"
)
"""How a program says that it goes on after an error."""
_SHELL_SIGNAL_BASE = 128
_NUMBERED = ("rank", "local_rank", "task", "pid")


class Source(Rows, Protocol):
    """A log as a dialect sees it: the bytes too, for reports that span many rows."""

    data: bytes

    def raw(self, row: int) -> bytes: ...

    def start(self, row: int) -> int:
        """The offset in `data` at which a row starts."""

    def row_at(self, offset: int) -> int: ...

    def parse(self, raw: bytes) -> Line: ...

    def readable(self, raw: bytes) -> str:
        """With its prefixes, but without the colour and control codes that could hide a secret from masking."""

    def own_rows(self, row: int, start: int, end: int) -> list[bytes]:
        """The rows between two offsets that the writer of `row` printed."""


Found = Iterable[Event | Tie]
Reader = Callable[[Source, int, re.Match[str]], Found]


@dataclass(frozen=True)
class Rule:
    sign: str
    """Text that every matching row holds. All signs are searched for in one pass, so the rarer the better."""
    pattern: str
    """Searched for in the row's text, after its prefixes."""
    example: str
    read: Reader
    most: int = 8192
    """Of more rows than this in one log, half are read from either end."""

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


@dataclass(frozen=True)
class Dialect:
    """Each mapping has, for each pattern, an example that it matches as its key."""

    rules: Sequence[Rule] = ()
    prefixes: Mapping[str, str] = field(default_factory=dict)
    """Their groups are named for the fields of `Process`, or `tag`, `time`, `level`, `system` or `likely_rank`."""
    leads: Mapping[str, str] = field(default_factory=dict)
    """Prefixes that only a line's very start can carry."""
    cut_ins: Mapping[str, str] = field(default_factory=dict)
    """Where this writer starts a line in the middle of another's. Here the key is text that every such row holds."""
    mentions: Mapping[str, str] = field(default_factory=dict)
    """Where a message's own words give its writer's `rank`. Keyed like `cut_ins`."""
    framing: Mapping[str, str] = field(default_factory=dict)
    """Rows that a report prints around its message."""
    not_progress: Mapping[str, str] = field(default_factory=dict)
    """Rows that are no sign that the job went on. These patterns are Hyperscan's, and see the prefixes."""
    reasons: Sequence[Callable[[Source, int, str], int | None]] = ()
    """Each finds, for a message that names only a class of errors, the row that gives the reason."""


def process_in(found: re.Match[str]) -> Process:
    """From the groups that are named for the fields of `Process`."""
    return process_named(
        {name: value for name, value in found.groupdict().items() if value and name in Process._fields}
    )


def process_named(fields: Mapping[str, str]) -> Process:
    return Process(**{name: int(value) if name in _NUMBERED else value for name, value in fields.items()})  # type: ignore[arg-type]


def exit_code_in(found: re.Match[str]) -> int | None:
    """From the group `code`, or from `signal`, which is a number, a name or a phrase."""
    groups = found.groupdict()
    if signal := groups.get("signal"):
        number = int(signal) if signal.isdecimal() else SIGNALS.get(signal) or SIGNAL_PHRASES.get(signal)
        return -number if number else None
    return exit_code(int(code)) if (code := groups.get("code")) else None


def exit_code(status: int) -> int:
    """A shell's 137 is Python's -9."""
    return _SHELL_SIGNAL_BASE - status if status - _SHELL_SIGNAL_BASE in SIGNALS.values() else status


def exited(log: Source, row: int, found: re.Match[str]) -> Iterator[Event | Tie]:
    """Reads any line that says how a process ended."""
    process = process_in(found)
    # The launcher that prints it runs beside the process, unless it names another host.
    writer = log.line(row).process
    process = process if process.host else process._replace(task=writer.task, host=writer.host, pod=writer.pod)
    yield Tie(process)
    if (code := exit_code_in(found)) != 0:
        yield Exited(Place(log, row), code, about=process)


def tied(log: Source, row: int, found: re.Match[str]) -> Iterator[Tie]:
    """Reads any line that gives several names of its writer, or the number of ranks as the group `size`."""
    size = found.groupdict().get("size")
    yield Tie(process_in(found).filled_from(log.line(row).process), int(size) if size else None)


def event(kind: Callable[[Place], Event]) -> Reader:
    """Reads a line that says no more than what kind of event it is."""
    return lambda log, row, _: [kind(Place(log, row))]
