"""What a labelled job teaches the ranker and the calibrators, as rows of numbers with no text."""

import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from firstfault.cause.candidates import Candidate, Sorter
from firstfault.cause.features import FEATURES, describe
from firstfault.chunk.job import Job
from firstfault.errors import InputError
from firstfault.model.bundle import TextModel
from firstfault.model.guess import guess
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS, NONE, UNKNOWN, WRAPPER
from firstfault_training.labelled_logs import Truth

NO_LESSON = -1
"""The target of a row that is neither right nor wrong, such as a weaker statement of the cause."""

_JOB = ("job", "source", "job_failed", "none_is_right")
_TARGETS = ("is_cause", "is_fatal", "quick_label")
_GUESS = ("guess_harmless", "guess_chance", "guess_nearest", "guess_is_right")
COLUMNS = (*_JOB, *_TARGETS, *_GUESS, *FEATURES)


def field(rows: Floats, name: str) -> Floats:
    return rows[:, COLUMNS.index(name)]


def features(rows: Floats) -> Floats:
    return np.ascontiguousarray(rows[:, -len(FEATURES) :])


def rows_of(jobs: Iterable[tuple[Job, Truth]], model: TextModel, *, guesses: bool) -> Floats:
    """One row for each candidate event. Only jobs with `guesses` can calibrate."""
    sorter = Sorter(model.lexical, model.classes, model.taxonomy)
    sources: dict[str, int] = {}
    tables = [np.zeros((0, len(COLUMNS)))]
    for number, (job, truth) in enumerate(jobs):
        if not (candidates := sorter.candidates(job)):
            continue
        about_job = [number, sources.setdefault(truth.source, len(sources)), truth.label != NONE, truth.accepts(NONE)]
        labels = [each.label for each in candidates]
        lessons = [
            [
                *about_job,
                *targets,
                labels.index(each.label),
                *(_guess(model, each, truth) if guesses else [0] * len(_GUESS)),
            ]
            for each, targets in zip(candidates, _targets(candidates, truth), strict=True)
        ]
        tables.append(np.hstack([lessons, describe(candidates)]))
    return np.vstack(tables).astype(np.float32)


def save_rows(rows: Floats, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with gzip.GzipFile(path, "wb", mtime=0) as file:
        np.savetxt(file, rows.round(3), fmt="%g", delimiter=",", header=",".join(COLUMNS), comments="")


def load_rows(path: Path) -> Floats:
    with gzip.open(path, "rt") as file:
        if tuple(file.readline().strip().split(",")) != COLUMNS:
            raise InputError(f"{path} was made with other features; make it again with --calibrate-on, or remove it")
        return np.loadtxt(file, delimiter=",", dtype=np.float32, ndmin=2)


def _guess(model: TextModel, candidate: Candidate, truth: Truth) -> list[float]:
    meaning = guess(model, candidate.event.masked)
    return [meaning.harmless, meaning.chances[meaning.label], meaning.nearest, truth.accepts(meaning.label)]


def _targets(candidates: Sequence[Candidate], truth: Truth) -> list[tuple[int, int]]:
    """For each candidate: is it the cause, and is it part of the job's death."""
    if truth.also and truth.accepts(NONE):
        return [(NO_LESSON, NO_LESSON)] * len(candidates)  # the labellers could not tell whether it failed
    if truth.label == NONE:
        return [(NO_LESSON, 0)] * len(candidates)
    stated = [each for each in candidates if _states_cause(each, truth)]
    if not stated:
        return [(NO_LESSON, NO_LESSON)] * len(candidates)
    # Labellers also mark the same message in earlier attempts; the last attempt is the one that counts.
    episode = min(each.episode for each in stated)
    texts = {each.event.masked for each in stated if each.episode == episode}
    stated = [each for each in candidates if each.episode == episode and each.event.masked in texts]
    best = {id(each) for each in stated if truth.accepts(each.label)} or set(map(id, stated))
    start = min(
        position for position, each in enumerate(candidates) if each.episode == episode and each.event.masked in texts
    )

    def targets(position: int, candidate: Candidate) -> tuple[int, int]:
        if candidate.episode == episode and candidate.event.masked in texts:
            return 1 if id(candidate) in best else NO_LESSON, 1
        traceback = candidate.event.traceback
        if (
            candidate.episode > episode
            or candidate.kind in (HARMLESS, FINISHED)
            or (traceback and traceback.in_background)
        ):
            return 0, 0
        return 0, 1 if position > start or candidate.exit else NO_LESSON

    return [targets(position, candidate) for position, candidate in enumerate(candidates)]


def _states_cause(candidate: Candidate, truth: Truth) -> bool:
    if not truth.places:
        return (
            bool(candidate.kind == WRAPPER and not candidate.episode)
            if truth.label == UNKNOWN
            else truth.accepts(candidate.label)
        )
    sheet = candidate.event.sheet
    return truth.is_cause(sheet.name, sheet.line_number(candidate.event.row))
