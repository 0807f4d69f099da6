"""The issues of one repository, kept under `home()` as a single file.

The file is one NumPy record, so it is replaced in one step and searched without being read into memory.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from firstfault.atomic import replacing
from firstfault.diagnosis import SimilarIssue
from firstfault.errors import InputError
from firstfault.home import home
from firstfault.model.bundle import Bundle, from_arrays, to_arrays
from firstfault.model.guess import Guess, guess
from firstfault.model.index import Index
from firstfault.model.issues import Issues
from firstfault.similar.reports import most_alike
from firstfault.similar.wording import subject

FORMAT = 2
SUFFIX = ".npy"

_READABLE_FORMATS = (1, FORMAT)  # 1 also has each message's vector, which is not used
_MOST_FOUND = 8
_SAME_MESSAGE = 0.6  # from this cosine on, nine in ten pairs of the corpus's reports of one label share a problem


@dataclass(frozen=True)
class Origin:
    repository: str
    """Its web address."""
    private: bool
    updated: str | None
    """When the last issue that was read had been updated."""


class Report(NamedTuple):
    """An issue that shows a failure, and what a model made of it."""

    url: str
    title: str
    masked: str
    label: str

    @classmethod
    def of(cls, url: str, title: str, masked: str, bundle: Bundle) -> "Report":
        return cls(url, title, masked, guess(bundle, masked).label)


@dataclass(frozen=True)
class Imported:
    origin: Origin
    encoder_id: str
    issues: Issues

    def same_message(self, wanted: Guess, bundle: Bundle) -> list[SimilarIssue]:
        """An imported issue has no fix, so its message decides. The label tells apart those that differ in a word."""
        found = self.issues.index.shortlist(wanted.masked, bundle.lexical.vocabulary)
        issues = []
        for entry, likeness in most_alike(found, _SAME_MESSAGE):
            if subject(self._record(entry)["masked"]) != subject(wanted.masked):
                continue
            report = self._report(entry, bundle)
            if report.label == wanted.label or report.masked == wanted.masked:
                issues.append(SimilarIssue(report.url, report.title, round(likeness, 3), report.label, None))
            if len(issues) == _MOST_FOUND:
                break
        return issues

    def reports(self, bundle: Bundle) -> list[Report]:
        return [self._report(entry, bundle) for entry in range(len(self.issues.labels))]

    def _report(self, entry: int, bundle: Bundle) -> Report:
        """As `bundle` labels it, whichever model it was stored by."""
        record = self._record(entry)
        stated = record["url"], record["title"], record["masked"]
        if self.encoder_id == bundle.encoder_id:
            return Report(*stated, str(self.issues.labels[entry]))
        return Report.of(*stated, bundle)

    def _record(self, entry: int) -> Any:
        return json.loads(self.issues.records[entry])


def folder() -> Path:
    return home() / "issues"


def path_for(repository: str) -> Path:
    return folder() / (quote(repository.partition("://")[2].lower(), safe="").replace("%2F", "+") + SUFFIX)


def load(path: Path) -> Imported:
    remedy = "import that repository again with --rebuild"
    try:
        record = np.asarray(np.lib.format.open_memmap(path, mode="r"))
        manifest = json.loads(record["manifest"].tobytes())
        if manifest["format"] not in _READABLE_FORMATS:
            raise InputError(f"{path} has format {manifest['format']} and this release reads {FORMAT}: {remedy}")
        arrays = {name: record[name] for name in record.dtype.names or ()}
        records = _Records(arrays["records"], arrays["starts"])
        issues = Issues(from_arrays(Index, arrays, "index"), arrays["labels"], records)
        return Imported(Origin(**manifest["origin"]), manifest["encoder_id"], issues)
    except OSError as error:
        raise InputError(f"cannot read the imported issues in {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"the imported issues in {path} are damaged: {remedy}") from error


def save(origin: Origin, reports: Sequence[Report], bundle: Bundle) -> None:
    issues = _searchable(reports, bundle)
    manifest = {"format": FORMAT, "encoder_id": bundle.encoder_id, "origin": asdict(origin)}
    arrays = {
        "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8),
        "records": np.frombuffer(b"".join(issues.records), np.uint8),
        "starts": np.cumsum([0, *map(len, issues.records)]),
        "labels": issues.labels,
        **to_arrays(issues.index, "index"),
    }
    layout = np.dtype([(name, array.dtype, array.shape) for name, array in arrays.items()], align=True)
    record = np.zeros((), layout)
    for name, array in arrays.items():
        record[name] = array
    path = path_for(origin.repository)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    with replacing(path, private=origin.private) as draft, draft.open("wb") as file:
        np.save(file, record)


def _searchable(reports: Sequence[Report], bundle: Bundle) -> Issues:
    index = Index.of_words([report.masked for report in reports], bundle.lexical.vocabulary)
    labels = np.array([report.label for report in reports], dtype=np.str_)
    records = ({"url": each.url, "title": each.title, "fix": None, "masked": each.masked} for each in reports)
    return Issues(index, labels, [json.dumps(record).encode() for record in records])


class _Records(Sequence[bytes]):
    def __init__(self, joined: NDArray[np.uint8], starts: NDArray[np.int64]) -> None:
        self._joined = joined
        self._starts = starts

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, entry: Any) -> Any:
        return self._joined[self._starts[entry] : self._starts[entry + 1]].tobytes()
