"""Reads what launchers say about the processes that they started."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firstfault.chunk.events import Event, Place
from firstfault.chunk.sheet import Sheet
from firstfault.normalise.lines import clean

_EXITS = [
    re.compile(pattern)
    for pattern in (
        # failed (exitcode: -9) local_rank: 2 (pid: 896849) of binary: /usr/bin/python
        r"failed \(exitcode: (?P<code>-?\d{1,4})\) local_rank: (?P<local>\d{1,7})",
        # ProcessExitedException: process 3 terminated with signal SIGTERM
        r"[Pp]rocess (?P<rank>\d{1,4}) terminated with (?:exit code (?P<code>\d{1,4})|(?P<signal>signal)"
        r"|the following)",
        # srun: error: node7: task 3: Exited with exit code 1
        r"srun: error: (?P<host>[\w.-]+): tasks? (?:(?P<task>\d{1,7})|[\d,-]+): "
        r"(?:Exited with exit code (?P<code>\d{1,4})|(?P<signal>\w))",
        # mpirun noticed that process rank 3 with PID 0 on node node7 exited on signal 9 (Killed).
        r"process rank (?P<rank>\d{1,7}) with PID \d+ on node (?P<host>[\w.-]+) exited(?P<signal> on signal)?",
        # ['python', 'train.py'] exits with return code = 1
        r"exits with return code = (?P<code>-?\d{1,4})",
        # job.sh: line 9: 4121 Killed                  python train.py
        r": line \d+: +\d+ (?P<signal>Killed|Aborted|Segmentation|Bus error|Terminated|Illegal instruction"
        r"|Floating point)",
        r"Primary job +terminated normally|ChildFailedError|returned non-zero exit status (?P<code>\d{1,4})",
    )
]
_EXIT_WORDS = ("exit", "terminated", "srun: ", "ChildFailed", ": line ")
# One entry of torchrun's closing summary.
_SUMMARY_ENTRY = re.compile(
    r"time +: (?P<time>[\d_:-]+)\s.{0,200}?host +: (?P<host>\S+)\s.{0,200}?"
    r"rank +: (?P<rank>\d{1,7}) \(local_rank: (?P<local>\d{1,7})\).{0,200}?exitcode +: (?P<code>-?\d{1,4})",
    re.DOTALL,
)
# A launcher or a watchdog winding the other processes down.
_FOLLOW_UP = re.compile(
    r"Sending process \d+ closing|Killing subprocess|Terminating process \d+ via|Received a dump signal"
)
# What the other tasks print once srun ends a step because one of them failed.
_TORN_DOWN = re.compile(r"STEP \S+ ON \S+ CANCELLED AT \S+ \*|: (?:Terminated|Killed)$|SIGTERM|signal: 15|Received 15 ")
_STEP_ENDED = re.compile(rb"Terminating (?:StepId|job step)")
_MPI_PROCESS = re.compile(rb"Process name: \[\[\d+,\d+\],(\d{1,7})\]")
_ATTEMPT = re.compile(r"(?P<run>.*)attempt_(?P<number>\d{1,7})[/\\]")
_MOST_SUMMARIES = 1024
_ENTRY_BYTES = 24 << 10


@dataclass(frozen=True, slots=True)
class Exit:
    """A launcher's word that a process ended badly."""

    code: int | None = None
    """Negative for a signal."""
    rank: int | None = None
    local_rank: int | None = None
    host: str | None = None
    time: str = ""
    is_root_cause: bool = False


def exit_in(event: Event) -> Exit | None:
    text = event.line.text
    if not any(map(text.__contains__, _EXIT_WORDS)):
        return None
    if not (found := next(filter(None, (pattern.search(text) for pattern in _EXITS)), None)):
        return None
    groups = found.groupdict()
    numbers = {name: int(value) for name in ("code", "rank", "task", "local") if (value := groups.get(name))}
    code = numbers.get("code", -1 if groups.get("signal") else None)
    rank = numbers.get("rank", numbers.get("task"))
    if "Primary job" in text and (process := _MPI_PROCESS.search(event.sheet.data, event.sheet.start(event.row))):
        rank = int(process[1])
    return Exit(code, rank, numbers.get("local"), groups.get("host") or event.line.host)


def is_follow_up(event: Event) -> bool:
    if _FOLLOW_UP.match(event.line.text):
        return True
    start = event.sheet.start(event.row)
    return bool(
        _TORN_DOWN.search(event.line.text) and _STEP_ENDED.search(event.sheet.data, max(start - _ENTRY_BYTES, 0), start)
    )


def summary_entry_around(place: Place) -> Exit | None:
    """The entry of torchrun's summary that a row belongs to."""
    data, end = place.sheet.data, int(place.sheet.ends[place.row])
    rank_row = data.rfind(b"(local_rank: ", max(end - _ENTRY_BYTES, 0), end)
    if rank_row < 0 or b"==========" in data[rank_row:end]:
        return None
    return _entry(data, rank_row)


def root_causes(sheet: Sheet, row: int) -> Iterator[Exit]:
    """The process that each node's torchrun saw fail first, from `row` on."""
    offset = max(sheet.start(row) - _ENTRY_BYTES, 0)
    for _ in range(_MOST_SUMMARIES):
        if (offset := sheet.data.find(b"Root Cause (first", offset) + 1) == 0:
            return
        rank_row = sheet.data.find(b"(local_rank: ", offset, offset + 1500)
        closed_before = sheet.data.find(b"==========", offset, sheet.start(row)) >= 0
        if rank_row >= 0 and not closed_before and (entry := _entry(sheet.data, rank_row)):
            yield entry


def _entry(data: bytes, rank_row: int) -> Exit | None:
    start = max(data.rfind(b"time ", max(rank_row - 600, 0), rank_row), 0)
    if not (
        found := _SUMMARY_ENTRY.match(
            clean(data[start : start + 900].replace(b"\n", b" ").replace(b"\r", b" ").decode(errors="replace"))
        )
    ):
        return None
    is_root_cause = b"Root Cause" in data[max(start - 260, 0) : start]
    return Exit(
        int(found["code"]), int(found["rank"]), int(found["local"]), found["host"], found["time"], is_root_cause
    )


def last_attempt(names: Sequence[str]) -> tuple[list[bool], int]:
    """For each file, whether torchrun has not restarted since it; and how often it restarted."""
    attempts = [_ATTEMPT.match(name) for name in names]
    latest: dict[str, int] = {}
    for attempt in filter(None, attempts):
        latest[attempt["run"]] = max(latest.get(attempt["run"], 0), int(attempt["number"]))
    current = [not attempt or int(attempt["number"]) == latest[attempt["run"]] for attempt in attempts]
    return current, max(latest.values(), default=0)
