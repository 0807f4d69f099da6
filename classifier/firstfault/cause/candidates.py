"""Dismisses the harmless events with the quick tier, and places the others in the course of the job."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from firstfault.cause.timeline import in_time_order
from firstfault.chunk.events import Event, Place
from firstfault.chunk.job import Job
from firstfault.chunk.launchers import Exit, exit_in, summary_entry_around
from firstfault.chunk.sheet import STEPS_OF_LIFE
from firstfault.chunk.tracebacks import EXCEPTION
from firstfault.model.heads import LexicalHead, softmax
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS, UNKNOWN, WRAPPER, Role, Taxonomy

KINDS = (HARMLESS, FINISHED, WRAPPER, *get_args(Role))
"""What the ranker knows of an event's meaning. It sees no label, so it serves any taxonomy."""

_SURELY_HARMLESS = 0.9
_MOST_CANDIDATES = 200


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

    @property
    def place(self) -> Place:
        return Place(self.event.sheet, self.event.row)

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

    def candidates(self, job: Job) -> list[Candidate]:
        """In the order in which they happened, as far as the logs tell."""
        if not job.events:
            return []
        chances = softmax(self._lexical.logits([event.masked for event in job.events]))
        kinds = chances @ self._by_kind
        best = (chances * self._failures).argmax(axis=1)
        kept = [
            Candidate(event, self._labels[label], float(chance[label]), kind, exit_in(event), None)
            for event, label, chance, kind in zip(job.events, best.tolist(), chances, kinds, strict=True)
            if kind[0] < _SURELY_HARMLESS or event.traceback or EXCEPTION.match(event.line.text) or event is job.events[-1]
        ]
        if len(kept) > _MOST_CANDIDATES:
            kept = kept[: _MOST_CANDIDATES // 2] + kept[-_MOST_CANDIDATES // 2 :]
        placed = _placed(kept)
        return in_time_order(placed, lambda candidate: candidate.place) if len(job.sheets) > 1 else placed


def _placed(candidates: list[Candidate]) -> list[Candidate]:
    placed: list[Candidate] = []
    for candidate in reversed(candidates):
        sheet, row = place = candidate.place
        later = placed[-1] if placed and placed[-1].event.sheet is sheet else None
        until = later.event.row if later else len(sheet)
        steps = 0 if sheet.is_page else sheet.progress.searchsorted(until) - sheet.progress.searchsorted(row + 1)
        restart = sheet.restart_between(row, until)
        episode = (later.episode if later else 0) + bool(steps >= STEPS_OF_LIFE or restart >= 0.5)
        restart_after = max(restart, later.restart_after if later else 0.0)
        placed.append(replace(candidate, entry=summary_entry_around(place), episode=episode, restart_after=restart_after))
    return placed[::-1]
