"""Makes the taught examples inputs to the model's choice: what a line means, and what it cannot be."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from firstfault.cause.candidates import KINDS, Candidate
from firstfault.cause.course import Course
from firstfault.cause.fault import Fault, Verdict, first_fault, with_process
from firstfault.cause.others import signed_off
from firstfault.diagnosis import Ignored
from firstfault.model.bundle import Bundle
from firstfault.model.lexical import terms
from firstfault.normalise.lines import clean
from firstfault.normalise.mask import without_random_remains
from firstfault.normalise.quote import quote
from firstfault.normalise.secrets import mask_credentials
from firstfault.taxonomy import NONE, UNKNOWN, Label, Taxonomy
from firstfault.teaching import store
from firstfault.teaching.likeness import Match, Matcher
from firstfault.teaching.quiet import QuietLines
from firstfault.teaching.store import Example
from firstfault.timeline.events import Message, Output

_NEAR = 0.33
_NEARER_IF_SURE = 0.1  # a match must be this much nearer to overturn a model that is certain
_HEAD_START = 0.1
_LAST_MESSAGES = 30
_MOST_DISMISSED = 5
_ROWS_OF_LIFE = 50
_SAME_TERMS = 0.5


@dataclass(frozen=True)
class Taught:
    """A verdict, with what the examples did to it."""

    verdict: Verdict
    dismissed: dict[Message, Example] = field(default_factory=dict)

    def ignored(self) -> list[Ignored]:
        """One line for each example that dismissed any."""
        notes = {
            example: Ignored(
                place.file, place.line_number, quote(message.text), f"taught as harmless, example {example.id}"
            )
            for message, example in self.dismissed.items()
            for place in [message.place]
        }
        return list(notes.values())[-_MOST_DISMISSED:]


class Lessons:
    def __init__(self, bundle: Bundle, examples: Sequence[Example]) -> None:
        """`examples` come oldest first."""
        self._bundle = bundle
        self._age = {example: position for position, example in enumerate(examples)}
        self._matcher = Matcher(bundle, examples)
        self.quiet_rows: Callable[..., list[int]] = QuietLines(
            [each.masked for each in examples if each.label != NONE]
        ).rows
        self.taxonomy: Taxonomy = dict(bundle.taxonomy)
        for example in examples:
            if example.label not in bundle.taxonomy:
                self.taxonomy[example.label] = _new_label(example, self.taxonomy.get(example.label))

    def first_fault(self, candidates: Sequence[Candidate], exit_status: int | None) -> Taught:
        matches = sorted(
            self._matcher.close([each.message for each in candidates]), key=lambda each: self._age[each.example]
        )
        dismissed = {
            each.message: match.example
            for match in matches
            for each in candidates
            if each.message is match.message and match.example.label == NONE and may_be_dismissed(each, match.example)
        }
        candidates = [each for each in candidates if each.message not in dismissed]
        faults = [match for match in matches if match.example.label != NONE]
        verdict = self._choose(candidates, faults, exit_status)
        if (fault := verdict.fault) and fault.is_only_a_wrapper and not faults:
            # A failed job with no other explanation is searched for a line that is merely like a taught one.
            alike = filter(None, (self._resembling(each.message, _NEAR) for each in candidates[-_LAST_MESSAGES:]))
            if faults := sorted(alike, key=lambda match: match.likeness)[-1:]:
                verdict = self._choose(candidates, faults, exit_status)
        return Taught(
            replace(verdict, fault=verdict.fault and self._relabelled(verdict.fault, faults, candidates)), dismissed
        )

    def _choose(self, candidates: Sequence[Candidate], faults: Sequence[Match], exit_status: int | None) -> Verdict:
        """A taught line that the job did not outlive means what it was taught to, and rules out what it corrected."""
        shown = {each.message: each for each in candidates}
        ruled_out: set[Message] = set()
        surely_failed = False
        for match in faults:
            example, candidate = match.example, shown[match.message]
            if signs_of_life(candidate, candidates, exit_status) - set(example.despite):
                continue
            shown[match.message] = self._as_taught(candidate, example)
            surely_failed |= NONE in example.instead_of
            corrected = [without_random_remains(text) for text in example.instead_of]
            ruled_out |= {each for each in shown if any(_same_terms(each.masked, text) for text in corrected)}
            ruled_out.discard(match.message)
        left = [each for message, each in shown.items() if message not in ruled_out]
        return replace(
            first_fault(self._bundle, left, exit_status, surely_failed=surely_failed), candidates=list(shown.values())
        )

    def _as_taught(self, candidate: Candidate, example: Example) -> Candidate:
        kinds = np.array([kind == self.taxonomy[example.label].role for kind in KINDS], dtype=np.float32)
        if example.label not in self._bundle.taxonomy and candidate.kind in KINDS[3:]:
            kinds = candidate.kinds  # a new name makes an echo no less of one
        if example.despite:
            candidate.message.output = Output(candidate.message.output.rows)
        course = Course(exits=candidate.course.exits) if example.despite else candidate.course
        # The model knows well enough which exception ends a job, unless it was corrected on that.
        return Candidate(
            candidate.message, course, example.label, kinds, not example.raised or bool(example.instead_of)
        )

    def _relabelled(self, fault: Fault, matches: Sequence[Match], candidates: Sequence[Candidate]) -> Fault:
        floor = _NEAR if fault.name == UNKNOWN else _NEAR + _NEARER_IF_SURE * fault.confidence
        close = (match for match in matches if match.message is fault.message)
        if not (match := next(close, None) or self._resembling(fault.message, floor)):
            return fault
        example = match.example
        name, label = example.label, _with(self.taxonomy[example.label], example)
        confidence = max(min(match.likeness + 0.1, 0.99), fault.confidence * (fault.name == name))
        rivals = {each: chance for each, chance in fault.meaning.chances.items() if each != name}
        meaning = replace(fault.meaning, label=name, method="neighbours")
        taught = replace(fault, name=name, label=label, confidence=confidence, rivals=rivals, meaning=meaning)
        return with_process(replace(taught, example_id=example.id), candidates)

    def _resembling(self, message: Message, floor: float) -> Match | None:
        """A looser match can name a failed job's fault, where the model knows no report that is much nearer."""
        match = self._matcher.nearest(message, floor)
        if not match or match.example.label == NONE:
            return None
        bundle, masked = self._bundle, message.masked
        reports = bundle.corpus.index.shortlist(masked, bundle.lexical.vocabulary)
        nearest = bundle.corpus.index.likeness(reports, bundle.encoder.embed(masked)).max(initial=0)
        return match if match.likeness >= nearest - _HEAD_START else None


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


def signs_of_life(candidate: Candidate, candidates: Sequence[Candidate], exit_status: int | None) -> set[str]:
    """What shows that the job outlived a message."""
    later = candidates[next(at for at, each in enumerate(candidates) if each.message is candidate.message) + 1 :]
    failed_later = any(each.course.exits < candidate.course.exits or each.message.killed_its_process for each in later)
    signs = {
        "progress": candidate.course.episode > 0,
        "output": candidate.course.episode > 0 or candidate.message.output.ordinary > _ROWS_OF_LIFE,
        "sign-off": (signed_off(later) if exit_status is None else exit_status == 0) and not failed_later,
    }
    return {sign for sign, shown in signs.items() if shown}


def program_went_on(candidate: Candidate) -> bool:
    return candidate.course.steps > 0 or candidate.message.output.familiar > 0


def may_be_dismissed(candidate: Candidate, example: Example) -> bool:
    """No lesson hides an error that killed its process, and one that was survived speaks only for such."""
    return not candidate.message.killed_its_process and (not example.despite or program_went_on(candidate))


def _same_terms(one: str, other: str) -> bool:
    return len(np.intersect1d(terms(one), terms(other))) >= _SAME_TERMS * len(np.union1d(terms(one), terms(other)))


def _new_label(example: Example, earlier: Label | None) -> Label:
    """A label of the site's own has the advice and action of the latest example that gave any."""
    label = earlier or Label("A failure taught at this site.", f"hit {example.label}", "investigate")
    return replace(label, action=example.action or label.action, advice=_advice(example) or label.advice)


def _with(label: Label, example: Example) -> Label:
    advice = list(dict.fromkeys([*_advice(example), *label.advice]))
    return replace(label, action=example.action or label.action, advice=advice)


def _advice(example: Example) -> list[str]:
    runbook = [f"Runbook: {example.url}"] if example.url else []
    return [mask_credentials(clean(text)) for text in (*example.advice, *runbook)]
