"""Puts what the steps found into a `Diagnosis`."""

from collections.abc import Sequence
from dataclasses import replace

from firstfault.cause import evidence, wording
from firstfault.cause.candidates import Candidate
from firstfault.cause.story import Story, signed_off, survived
from firstfault.diagnosis import Alternative, Diagnosis, Ended
from firstfault.model.bundle import Bundle
from firstfault.model.guess import Guess, guess
from firstfault.similar.known import KnownIssues
from firstfault.taxonomy import NONE, UNKNOWN, Label

_LEAST_ALTERNATIVE = 0.01
_IN_DOUBT = 0.9


class Answers:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._known_issues = KnownIssues(bundle)

    def failure(self, meaning: Guess, confidence: float, story: Story, taught: Label | None = None) -> Diagnosis:
        label = taught or self._bundle.taxonomy[meaning.label]
        rivals = {name: chance for name, chance in meaning.chances.items() if name != meaning.label}
        scale = min(1.0, (1 - confidence) / max(sum(rivals.values()), 1e-6))
        return Diagnosis(
            label=meaning.label,
            confidence=_stated(confidence),
            method=meaning.method,
            summary=wording.summary_of_failure(label, story, self._bundle.taxonomy),
            ended="failed",
            action=wording.action_for(label, confidence, story.cause.host if story.cause else None),
            advice=list(label.advice),
            cause=story.cause,
            echoes=story.echoes,
            suspects=story.suspects,
            ignored=story.ignored,
            alternatives=_alternatives({name: chance * scale for name, chance in rivals.items()}),
            similar_issues=self._known_issues.similar_to(meaning) if story.cause else [],
            fingerprint=story.fingerprint,
            model=self._bundle.version,
            masked=meaning.masked if story.cause else "",
            nearby=evidence.nearby(story.place) if story.place else list,
        )

    def no_cause(
        self, candidates: Sequence[Candidate], confidence: float, exit_status: int | None, best: Guess | None = None
    ) -> Diagnosis:
        """The log shows no fault: either there was none, or the exit status is all that there is to go by."""
        if exit_status:
            meaning = self.meaning_of_exit(exit_status)
            diagnosis = self.failure(meaning, confidence * meaning.chances[meaning.label], Story(survived(candidates)))
            return replace(diagnosis, summary=f"{diagnosis.summary[:-1]} (exit status {exit_status}).")
        ended: Ended = "finished" if exit_status == 0 or signed_off(candidates) else "unclear"
        return Diagnosis(
            label=NONE,
            confidence=_stated(confidence),
            method="classifier",
            summary=wording.summary_of_no_failure(ended),
            ended=ended,
            action="none",
            advice=[],
            cause=None,
            echoes=[],
            suspects=[],
            ignored=survived(candidates),
            alternatives=_alternatives({best.label: 1 - confidence} if best and confidence < _IN_DOUBT else {}),
            similar_issues=[],
            fingerprint=None,
            model=self._bundle.version,
        )

    def meaning_of_exit(self, exit_status: int) -> Guess:
        """Only a signal says anything."""
        meaning = guess(self._bundle, wording.describe_exit(exit_status))
        if meaning.masked.startswith("Signal") and self._bundle.taxonomy[meaning.label].role in ("signal", "stop"):
            return meaning
        return replace(meaning, label=UNKNOWN, method="classifier", chances={UNKNOWN: 1.0})


def _stated(confidence: float) -> float:
    return min(round(confidence, 3), 0.999)  # no calibration on a few hundred jobs can show certainty


def _alternatives(chances: dict[str, float]) -> list[Alternative]:
    return [Alternative(name, round(chance, 3)) for name, chance in chances.items() if chance >= _LEAST_ALTERNATIVE]
