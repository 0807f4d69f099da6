"""Counts the rows of a batch, one at a time."""

import csv
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple

from firstfault.batch.files import reason
from firstfault.batch.formats import format_of
from firstfault.batch.rows import FORMAT, Row
from firstfault.errors import InputError
from firstfault.taxonomy import NONE, UNKNOWN

_ERRORS_KEPT = 20


class Example(NamedTuple):
    confidence: float
    label: str
    text: str
    context: str
    place: str
    fix: str | None
    issue: dict[str, str] | None
    """The most similar issue that has a fix."""


@dataclass(slots=True)
class Fault:
    """The jobs that share a fingerprint."""

    fingerprint: str
    example: Example
    """The one that the model was surest of."""
    jobs: int = 0
    hosts: set[str] = field(default_factory=set)
    first: date = date.max
    last: date = date.min

    def add(self, example: Example, host: str | None, day: date | None) -> None:
        self.jobs += 1
        self.example = max(self.example, example, key=lambda each: (each.confidence, each.place))
        self.hosts |= {host} if host else set()
        if day:
            self.first, self.last = min(self.first, day), max(self.last, day)


class Fleet:
    def __init__(self) -> None:
        self.jobs = 0
        self.unclear = 0
        """Jobs that show no failure, and no sign of having finished either."""
        self.errors = 0
        self.first_errors: list[str] = []
        self.labels: Counter[str] = Counter()
        """Of the failed jobs, as is all that follows."""
        self.days: defaultdict[date, Counter[str]] = defaultdict(Counter)
        self.hosts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.faults: dict[str, Fault] = {}
        self.unknown: dict[str, Fault] = {}

    @classmethod
    def read(cls, path: Path) -> "Fleet":
        fleet = cls()
        try:
            for row in format_of(path).read(path):
                if row["format"] != FORMAT:
                    raise InputError(f"{path} has rows of format {row['format']!r}; this release reads {FORMAT}")
                fleet.add(row)
        except OSError as error:
            raise InputError(f"cannot read {path}: {reason(error)}") from error
        except (ValueError, LookupError, TypeError, csv.Error) as error:
            fault = f"it has no {error}" if isinstance(error, KeyError) else reason(error)
            row_number = fleet.jobs + fleet.errors + 1
            raise InputError(f"row {row_number:,} of {path} is not as firstfault batch writes it: {fault}") from error
        if not fleet.jobs + fleet.errors:
            raise InputError(f"{path} has no rows")
        return fleet

    def add(self, row: Row) -> None:
        if row["error"]:
            self.errors += 1
            if len(self.first_errors) < _ERRORS_KEPT:
                self.first_errors.append(
                    row["error"] if row["source"] in row["error"] else f"{row['source']}: {row['error']}"
                )
            return
        if row["label"] == NONE:
            self.unclear += row["ended"] != "finished"
        else:
            self._add_failure(row)
        self.jobs += 1

    def _add_failure(self, row: Row) -> None:
        label = row["label"]
        self.labels[label] += 1
        if day := date.fromisoformat(row["time"][:10]) if row["time"] else None:
            self.days[day][label] += 1
        if host := _first_host(row):
            self.hosts[host][label] += 1
        if fingerprint := row["fingerprint"]:
            example = _example(row)
            for faults in (self.faults, self.unknown) if label == UNKNOWN else (self.faults,):
                faults.setdefault(fingerprint, Fault(fingerprint, example)).add(example, host, day)


def _first_host(row: Row) -> str | None:
    """Where there are suspects, the cause's own host only reported that it was left waiting."""
    if row["suspects"]:
        hosts = {suspect["host"] for suspect in row["suspects"]}
        return hosts.pop() if len(hosts) == 1 else None
    return row["cause"]["host"] if row["cause"] else None


def _example(row: Row) -> Example:
    cause = row["cause"]
    return Example(
        confidence=float(row["confidence"]),
        label=row["label"],
        text=cause["text"] or "",
        context=cause["context"] or "",
        place=f"{cause['file']}:{cause['line']}",
        fix=next(iter(row["advice"]), None),
        issue=next((issue for issue in row["similar_issues"] if issue["fix"]), None),
    )
