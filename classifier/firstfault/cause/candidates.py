"""Dismisses the harmless events with the quick tier, and places the others in the course of the job."""

import re
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import get_args

import numpy as np

from firstfault.cause.timeline import in_time_order
from firstfault.chunk.events import Event, Place
from firstfault.chunk.job import Job
from firstfault.chunk.launchers import Exit, exit_in, is_follow_up, summary_entry_around
from firstfault.chunk.pages import is_written_by_hand
from firstfault.chunk.sheet import MANY_ROWS, STEPS_OF_LIFE
from firstfault.chunk.tracebacks import EXCEPTION
from firstfault.model.heads import LexicalHead, softmax
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS, UNKNOWN, WRAPPER, Role, Taxonomy

KINDS = (HARMLESS, FINISHED, WRAPPER, *get_args(Role))
"""What the ranker knows of an event's meaning. It sees no label, so it serves any taxonomy."""

_ABORT = re.compile(r"SIGABRT|Aborted|(?:code|[Ss]ignal)\W{1,4}(?:-?6|134)\b")
_NOTICE = re.compile(r"\* (?:JOB|STEP) ")  # Slurm's "*** JOB 812 ON node17 CANCELLED ... ***", masked
_SURELY_HARMLESS = 0.9
_MOST_CANDIDATES = 200
_FIRST_SIGNAL_CODE = 126  # a shell's codes from here on say why


@dataclass(frozen=True, slots=True)
class Candidate:
    event: Event
    label: str
    """The quick tier's best failure label, or `unknown` for a wrapper."""
    chance: float
    kinds: Floats
    exit: Exit | None
    entry: Exit | None
    """The entry of a launcher's summary that the event is quoted in."""
    episode: int = 0
    """How often the job went on, or started again, after this event's part of its log."""
    restart_after: float = 0.0
    steps_after: int = 0

    @property
    def place(self) -> Place:
        return Place(self.event.sheet, self.event.row)

    @property
    def is_abort(self) -> bool:
        return self.kind == "signal" and bool(_ABORT.search(self.event.masked))

    @property
    def went_uncaught(self) -> bool:
        traceback = self.event.traceback
        if not traceback or traceback.in_background or traceback.logged_as == 2:
            return False
        return traceback.reaches_program_start and self.restart_after < 0.5

    @property
    def kind(self) -> str:
        return KINDS[int(self.kinds.argmax())]


class Sorter:
    def __init__(self, lexical: LexicalHead, classes: list[str], taxonomy: Taxonomy) -> None:
        self._lexical = lexical
        self._labels = [name if name in taxonomy else UNKNOWN for name in classes]
        self._failures = np.array([name not in (HARMLESS, FINISHED) for name in classes], dtype=np.float32)
        kinds = [taxonomy[name].role if name in taxonomy else name for name in classes]
        self._by_kind = np.array([[kind == column for column in KINDS] for kind in kinds], dtype=np.float32)
        self._leaned_on = np.array(
            [[name == kind for name in classes] for kind in (HARMLESS, WRAPPER)], dtype=np.float32
        )

    def candidates(self, job: Job) -> list[Candidate]:
        """In the order in which they happened, as far as the logs tell."""
        if not job.events:
            return []
        follow_ups = [is_follow_up(event) for event in job.events]
        exits = [None if follows else exit_in(event) for event, follows in zip(job.events, follow_ups, strict=True)]
        leanings = np.array(list(map(_leaning, job.events, exits, follow_ups)), np.float32)
        chances = softmax(self._lexical.logits([event.masked for event in job.events]) + leanings @ self._leaned_on)
        kinds = chances @ self._by_kind
        best = (chances * self._failures).argmax(axis=1)
        kept = [
            Candidate(event, self._labels[label], float(chance[label]), kind, report, None)
            for event, report, label, chance, kind in zip(job.events, exits, best.tolist(), chances, kinds, strict=True)
            if kind[0] < _SURELY_HARMLESS
            or event.traceback
            or EXCEPTION.match(event.line.text)
            or event is job.events[-1]
        ]
        if len(kept) > _MOST_CANDIDATES:
            kept = kept[: _MOST_CANDIDATES // 2] + kept[-_MOST_CANDIDATES // 2 :]
        placed = [each for _, own in groupby(kept, lambda each: each.event.sheet) for each in _placed(list(own))]
        return in_time_order(placed, lambda candidate: candidate.place) if len(job.sheets) > 1 else placed


def _leaning(event: Event, report: Exit | None, follows_up: bool) -> tuple[float, float]:
    """What an event's form adds to the logits of `harmless` and of `wrapper`."""
    if is_written_by_hand(event):
        return 12.0, 0.0
    if follows_up or _is_closed_by_launcher(event):
        return 0.0, 30.0
    if report and report.code is not None and 0 < report.code < _FIRST_SIGNAL_CODE:
        return -2.0, 4.0
    if report or event.traceback or EXCEPTION.match(event.line.text):
        return -2.0, 0.0
    return (0.0 if event.occurrences else 3.0), 0.0


def _is_closed_by_launcher(event: Event) -> bool:
    if "-15" not in event.masked and "SIGTERM" not in event.masked:
        return False
    entries = [summary_entry_around(place) for place in (event.copies[0], event.copies[-1])]
    return all(entry and not entry.is_root_cause for entry in entries)


def _placed(candidates: list[Candidate]) -> list[Candidate]:
    """Takes the candidates of one log."""
    sheet = candidates[0].event.sheet
    rows = [*(each.event.row for each in candidates), len(sheet)]
    steps = [0 if sheet.is_page else sheet.steps_between(first, last + 1) for first, last in pairwise(rows)]
    last_exit = max((position for position, each in enumerate(candidates) if each.exit), default=-1)
    last_stop = max((position for position, each in enumerate(candidates) if each.kind == "stop"), default=-1)
    restarts, breaks, ended, noticed = [], [], False, False
    for position, candidate in enumerate(candidates):
        # While a launcher has yet to report the exit, opening lines are a slower rank's, and no new start.
        ended = ended or bool(candidate.exit) or candidate.kind in ("stop", "outside") or position > last_exit
        restarts.append(sheet.restart_between(rows[position], rows[position + 1]) if ended else 0.0)
        # A scheduler allows some grace after its notice; the signal that follows is still that notice's doing.
        noticed = noticed or (
            candidate.kind in ("outside", "platform") and bool(_NOTICE.search(candidate.event.masked))
        )
        if noticed and position < last_stop and steps[position] < MANY_ROWS:
            steps[position] = 0
        breaks.append(steps[position] >= STEPS_OF_LIFE or restarts[-1] >= 0.5)
        ended, noticed = ended and not breaks[-1], noticed and not breaks[-1]
    return [
        replace(
            each,
            entry=summary_entry_around(each.place),
            episode=int(sum(breaks[position:])),
            restart_after=max(restarts[position:]),
            steps_after=sum(steps[position:]),
        )
        for position, each in enumerate(candidates)
    ]
