"""Applies the taught examples to a job: harmless lines go before the model looks, and faults correct its answer."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstfault.cause import evidence
from firstfault.cause.candidates import KINDS, Candidate
from firstfault.cause.finding import Finding
from firstfault.chunk.events import Event
from firstfault.chunk.job import Job
from firstfault.diagnosis import Ignored
from firstfault.model.bundle import Bundle
from firstfault.model.guess import guess
from firstfault.normalise.lines import clean
from firstfault.taxonomy import NONE, UNKNOWN, Label, Taxonomy
from firstfault.teaching import store
from firstfault.teaching.likeness import Match, Matcher
from firstfault.teaching.precedence import overrules, signs_of_life
from firstfault.teaching.quiet import QuietLines
from firstfault.teaching.store import Example

_NEAR = 0.33
_RESPECT = 0.1  # a match must be this much nearer to overturn a model that is certain
_HEAD_START = 0.1
_LAST_EVENTS = 30
_MOST_DISMISSED = 5


@dataclass(frozen=True)
class Lesson:
    """A job's first fault, as an example has it."""

    candidate: Candidate
    example: Example
    label: Label
    confidence: float


class Lessons:
    def __init__(self, bundle: Bundle, examples: Sequence[Example]) -> None:
        self._bundle = bundle
        self._age = {example: position for position, example in enumerate(examples)}
        self._matcher = Matcher(bundle, examples)
        self._quiet = QuietLines([example.text for example in examples if example.label != NONE])
        self.taxonomy: Taxonomy = dict(bundle.taxonomy)
        for example in examples:
            if example.label not in bundle.taxonomy:
                self.taxonomy[example.label] = _new_label(example, self.taxonomy.get(example.label))

    def matches(self, job: Job) -> list[Match]:
        return list(self._matcher.close([*job.events, *self._quiet.events(job)]))

    def first_fault(self, job: Job, matches: Sequence[Match], found: Finding, status: int | None) -> Lesson | None:
        """Starts from the model's choice. Later examples have the later word."""
        blamed = found.suspected
        chosen = next((match for match in matches if blamed and match.event is blamed.event), None)
        unexplained = found.diagnosis.label == UNKNOWN
        floor = _NEAR if unexplained else _NEAR + _RESPECT * found.diagnosis.confidence
        chosen = chosen or (self._resembling(blamed.event, floor) if blamed else None)
        if unexplained and not chosen and not matches:
            resembling = filter(None, (self._resembling(event, floor) for event in job.events[-_LAST_EVENTS:]))
            matches = sorted(resembling, key=lambda match: match.likeness)[-1:]
        for match in sorted(matches, key=lambda match: self._age[match.example]):
            if match.example.label != NONE and not (chosen and match.example is chosen.example):
                rival = self._candidate(match, found.candidates, blamed)
                signs = signs_of_life(match.event, blamed.event if blamed else None, found.candidates, status)
                if overrules(match.example, rival, blamed, signs, failed=bool(status)):
                    chosen, blamed = match, rival
        if not (chosen and blamed):
            return None
        label = _with(self.taxonomy[chosen.example.label], chosen.example)
        return Lesson(blamed, chosen.example, label, min(chosen.likeness + 0.1, 0.99))

    def _resembling(self, event: Event, floor: float) -> Match | None:
        """A looser match can name a failed job's fault, where the model knows no report that is much nearer."""
        match = self._matcher.nearest(event, floor)
        if not match or match.example.label == NONE:
            return None
        return match if match.likeness >= guess(self._bundle, event.masked).nearest - _HEAD_START else None

    def _candidate(self, match: Match, candidates: Sequence[Candidate], blamed: Candidate | None) -> Candidate:
        if known := next((each for each in candidates if each.event is match.event), None):
            return known
        label = match.example.label
        kinds = np.array([kind == self.taxonomy[label].role for kind in KINDS], dtype=np.float32)
        return Candidate(match.event, label, 1.0, kinds, None, None, blamed.episode if blamed else 0)


class LiveLessons:
    """Follows the store, so that a running service learns what another process teaches."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._lock = threading.Lock()
        self._listing: store.Listing = ()
        self._lessons: Lessons | None = None

    def current(self) -> Lessons | None:
        if not (listing := store.listing()):
            return None
        with self._lock:
            if listing != self._listing:
                examples = store.stored_examples()
                self._lessons, self._listing = Lessons(self._bundle, examples) if examples else None, listing
            return self._lessons


def as_ignored(harmless: dict[Event, Example]) -> list[Ignored]:
    """One line for each example that dismissed any."""
    notes = {
        example: Ignored(
            event.sheet.name,
            event.sheet.line_number(event.row),
            evidence.quote(event.line.text),
            f"taught as harmless, example {example.id}",
        )
        for event, example in harmless.items()
    }
    return list(notes.values())[-_MOST_DISMISSED:]


def _new_label(example: Example, earlier: Label | None) -> Label:
    """A label of the site's own has the advice and action of the latest example that gave any."""
    label = earlier or Label("A failure taught at this site.", f"hit {example.label}", "investigate")
    return replace(label, action=example.action or label.action, advice=_advice(example) or label.advice)


def _with(label: Label, example: Example) -> Label:
    advice = list(dict.fromkeys([*_advice(example), *label.advice]))
    return replace(label, action=example.action or label.action, advice=advice)


def _advice(example: Example) -> list[str]:
    runbook = [f"Runbook: {example.url}"] if example.url else []
    return [evidence.quote(clean(text), len(text) + 100) for text in (*example.advice, *runbook)]
