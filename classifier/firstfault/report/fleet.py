"""Reads the rows of a batch, and keeps of each what the report needs."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from firstfault.batch.files import reason
from firstfault.batch.formats import format_of
from firstfault.batch.rows import FORMAT, Row, completed
from firstfault.errors import InputError
from firstfault.normalise.mask import mask
from firstfault.taxonomy import NONE, UNKNOWN
from firstfault.timeline.hosts import short_name

SURE = 0.8

_LONGEST_TEXT = 300
_EXAMPLES_KEPT = 3
_NO_NODES = {"localhost", "localhost.localdomain", "127.0.0.1", "0.0.0.0", "::1"}
# This many files, and this share of all, last written within the same ten minutes, were copied then.
_COPIED_FILES, _COPIED_SHARE = 10, 0.25


@dataclass(slots=True, eq=False)
class FleetJob:
    source: str
    label: str | None
    """None if it could not be read."""
    text: str
    """The cause's line; else the summary of a failure, or the error."""
    time: str | None
    dated_by_file: bool
    confidence: float = 0
    file: str | None = None
    line: int | None = None
    fault: "Fault | None" = None
    hosts: tuple[str, ...] = ()
    """All that it is known to have run on."""
    failed_on: tuple[str, ...] = ()
    """Where the first fault was."""
    broken: tuple[str, ...] = ()
    """Those that its logs show to be broken."""
    suspect: str | None = None
    """The host that kept the others waiting."""
    why: str | None = None
    """Of the first broken host, or else of the suspect."""

    @property
    def failed(self) -> bool:
        return self.label not in (None, NONE)

    @property
    def day(self) -> date | None:
        return date.fromisoformat(self.time[:10]) if self.time else None

    @property
    def blamed(self) -> tuple[str, ...]:
        return self.broken or ((self.suspect,) if self.suspect else ())

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file else self.source


class Example(NamedTuple):
    job: FleetJob
    text: str
    context: str
    advice: list[str]
    issue: dict[str, str] | None
    """The most similar issue that has a fix."""


@dataclass(slots=True, eq=False)
class Fault:
    """The failed jobs that share a fingerprint, or, lacking one, a summary."""

    id: str
    has_message: bool
    """False where the logs show only that the job died."""
    jobs: list[FleetJob] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    """A few: those that the model was surest of, and among those the latest."""

    @property
    def example(self) -> Example:
        return self.examples[0]

    @property
    def is_sure(self) -> bool:
        return 2 * sum(job.label != UNKNOWN and job.confidence >= SURE for job in self.jobs) > len(self.jobs)


class Fleet:
    def __init__(self) -> None:
        self.jobs: list[FleetJob] = []
        self.faults: dict[str, Fault] = {}
        self.unclear = 0
        """Jobs that show no failure, and no sign of having finished either."""
        self.copied = 0
        """Jobs left without a date, since their files' times are those of a copy."""
        self._host_lists: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._unnamed: dict[str, str] = {}

    @cached_property
    def failures(self) -> list[FleetJob]:
        return [job for job in self.jobs if job.failed]

    @cached_property
    def unread(self) -> list[FleetJob]:
        return [job for job in self.jobs if job.label is None]

    @property
    def labelled(self) -> int:
        return len(self.jobs) - len(self.unread)

    @classmethod
    def read(cls, path: Path) -> "Fleet":
        fleet = cls()
        try:
            for row in format_of(path).read(path):
                if row["format"] != FORMAT:
                    raise InputError(f"{path} has rows of format {row['format']!r}; this release reads {FORMAT}")
                fleet._add(completed(row))
        except OSError as error:
            raise InputError(f"cannot read {path}: {reason(error)}") from error
        except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
            fault = f"it has no {error}" if isinstance(error, KeyError) else reason(error)
            number = len(fleet.jobs) + 1
            raise InputError(f"row {number:,} of {path} is not as firstfault batch writes it: {fault}") from error
        if not fleet.jobs:
            raise InputError(f"{path} has no rows")
        fleet._join_host_names()
        fleet._forget_times_of_copying()
        return fleet

    def _add(self, row: Row) -> None:
        if row["time"]:
            date.fromisoformat(row["time"][:10])
        label = None if row["error"] else sys.intern(row["label"])
        job = FleetJob(str(row["source"]), label, str(row["error"] or ""), row["time"], row["time_source"] == "file")
        if label:
            job.confidence = float(row["confidence"])
            if not 0 <= job.confidence <= 1:
                raise ValueError(f"its confidence is {job.confidence}")
            self._add_hosts(job, row)
        if job.failed:
            self._add_failure(job, row)
        self.unclear += label == NONE and row["ended"] != "finished"
        self.jobs.append(job)

    def _add_hosts(self, job: FleetJob, row: Row) -> None:
        at_cause = row["cause"] and row["cause"]["host"]
        broken = {each["host"]: each["why"] for each in row["bad_hosts"]}
        if not broken and row["action"] == "replace_node" and not row["label"].startswith("scheduler."):
            broken = {at_cause: row["cause"]["text"]}  # a row of 0.1.0, where Slurm's notice named a live node
        suspects = {each["host"]: each["why"] for each in row["suspects"]}
        if row["hosts"] and at_cause and short_name(at_cause) not in map(short_name, row["hosts"]):
            at_cause = None  # a pod
        job.broken = self._nodes(broken)
        # Ranks of several hosts, or one whose code is at fault, say nothing against a node.
        if len(suspects) == 1 and row["action"] != "fix":
            job.suspect = next(iter(self._nodes(suspects)), None)
        job.why = (suspects | broken)[job.blamed[0]] if job.blamed else None
        # Where there are suspects, the cause's own host only reported that it was left waiting.
        job.failed_on = job.broken or self._nodes(suspects or [at_cause])
        job.hosts = self._nodes([*row["hosts"], *broken, *suspects, at_cause])

    def _nodes(self, names: Iterable[str | None]) -> tuple[str, ...]:
        nodes = tuple(sorted({sys.intern(name) for name in names if name} - _NO_NODES))
        return self._host_lists.setdefault(nodes, nodes)

    def _add_failure(self, job: FleetJob, row: Row) -> None:
        cause = row["cause"] or {}
        text = str(cause.get("text") or row["summary"])
        job.text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
        job.file, job.line = cause.get("file"), cause.get("line")
        id = row["fingerprint"] or self._unnamed.setdefault(mask(text), f"unnamed-{len(self._unnamed) + 1}")
        job.fault = fault = self.faults.get(id) or self.faults.setdefault(id, Fault(str(id), bool(row["fingerprint"])))
        fault.jobs.append(job)
        if len(fault.examples) < _EXAMPLES_KEPT or _merit(job) > _merit(fault.examples[-1].job):
            issue = next((issue for issue in row["similar_issues"] if issue["fix"]), None)
            fault.examples.append(Example(job, text, cause.get("context") or "", list(row["advice"]), issue))
            fault.examples.sort(key=lambda example: _merit(example.job), reverse=True)
            del fault.examples[_EXAMPLES_KEPT:]

    def _join_host_names(self) -> None:
        """Slurm's "node7" is torchrun's "node7.cluster"."""
        names = {name for hosts in self._host_lists for name in hosts}
        bare = {short_name(name): name for name in sorted(names) if "." not in name}
        short = {name: start for name in names if "." in name and (start := bare.get(short_name(name)))}
        if not short:
            return
        joined = {hosts: tuple(sorted({short.get(name, name) for name in hosts})) for hosts in self._host_lists}
        joined[()] = ()
        for job in self.jobs:
            job.hosts, job.failed_on, job.broken = joined[job.hosts], joined[job.failed_on], joined[job.broken]
            job.suspect = job.suspect and short.get(job.suspect, job.suspect)

    def _forget_times_of_copying(self) -> None:
        by_file = [job for job in self.jobs if job.dated_by_file and job.time]
        if all(job.dated_by_file or not job.time for job in self.jobs):
            return  # there are no better dates for them to distort
        bursts = Counter(job.time[:15] for job in by_file if job.time)
        for job in by_file:
            if job.time and bursts[job.time[:15]] >= max(_COPIED_FILES, _COPIED_SHARE * len(by_file)):
                job.time, job.dated_by_file = None, False
                self.copied += 1


def _merit(job: FleetJob) -> tuple[float, str, str]:
    return round(job.confidence, 1), job.time or "", job.source
