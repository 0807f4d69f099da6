"""The front door: every interface is a thin shell over `Classifier`."""

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from firstfault.cause import evidence, wording
from firstfault.cause.candidates import Candidate, Sorter
from firstfault.cause.features import describe
from firstfault.cause.story import Story, signed_off, story_of_failure, survived
from firstfault.cause.verdict import Ranking
from firstfault.chunk.events import Event
from firstfault.chunk.job import Job
from firstfault.diagnosis import Alternative, Diagnosis, Ended
from firstfault.errors import NoTextError
from firstfault.model.bundle import load_bundle
from firstfault.model.guess import Guess, guess
from firstfault.read.job import read_job
from firstfault.read.sources import Log, open_logs
from firstfault.similar.known import KnownIssues
from firstfault.taxonomy import NONE, UNKNOWN, Label, Taxonomy
from firstfault.teaching.lessons import Lesson, LiveLessons, as_ignored
from firstfault_model import BUNDLE

PathLike = str | os.PathLike[str]

# Where the job is known to have failed, this much sign of it in the log makes the best candidate its cause.
_SIGN_OF_A_KNOWN_FAILURE = 0.1
_NO_SIGN_OF_FAILURE = 0.1
_NO_EVENTS_CONFIDENCE = 0.99
_LEAST_ALTERNATIVE = 0.01


@dataclass(frozen=True)
class Finding:
    """A diagnosis, with the events behind it."""

    diagnosis: Diagnosis
    candidates: list[Candidate]
    suspected: Candidate | None
    """The model's choice of cause."""
    blamed: Candidate | None
    """The cause, once the taught examples have had their say."""
    dismissed: Sequence[Event] = ()
    """What was taught as harmless."""


class Classifier:
    """Loads a model once, then diagnoses any number of jobs, from any number of threads.

    Each method takes the job's `exit_status`, as a shell (137) or Python (-9) gives it, if it is known.
    """

    def __init__(self, model: PathLike | None = None) -> None:
        self.bundle = load_bundle(BUNDLE if model is None else Path(model))
        self._sorter = Sorter(self.bundle.lexical, self.bundle.classes, self.bundle.taxonomy)
        self._known_issues = KnownIssues(self.bundle)
        self._lessons = LiveLessons(self.bundle)

    @property
    def taxonomy(self) -> Taxonomy:
        """The model's labels, and the taught ones."""
        lessons = self._lessons.current()
        return lessons.taxonomy if lessons else self.bundle.taxonomy

    def classify_path(self, *paths: PathLike | Iterable[PathLike], exit_status: int | None = None) -> Diagnosis:
        """Reads files and folders as one job. "-" is standard input."""
        named = [path for each in paths for path in ([each] if isinstance(each, str | os.PathLike) else each)]
        return self.classify_logs(open_logs(named), exit_status=exit_status)

    def classify_text(self, text: str, *, name: str = "<text>", exit_status: int | None = None) -> Diagnosis:
        """Takes a log, an error line, or an issue with prose around a log."""
        return self.classify_logs([Log(name, io.BytesIO(text.encode(errors="replace")))], exit_status=exit_status)

    def classify_logs(self, logs: Iterable[Log], *, exit_status: int | None = None) -> Diagnosis:
        """Reads open streams as one job, each to its end before the next is asked for."""
        try:
            job = Job.of(read_job(logs))
        except NoTextError as error:
            if not exit_status or error.binary:
                raise
            job = Job([], [])
        diagnosis = self.examine(job, exit_status).diagnosis
        if cut := [sheet.name for sheet in job.sheets if sheet.cut_short]:
            note = (
                f"The compressed log {evidence.quote(cut[0])} is cut short; this is from the part that could be read."
            )
            return replace(diagnosis, summary=f"{diagnosis.summary} {note}")
        return diagnosis

    def examine(self, job: Job, exit_status: int | None = None) -> Finding:
        """The model's answer, corrected by what was taught."""
        if not (lessons := self._lessons.current()):
            return self._find(job, exit_status)
        matches = lessons.matches(job)
        harmless = {match.event: match.example for match in matches if match.example.label == NONE}
        job = replace(job, events=[event for event in job.events if event not in harmless])
        found = self._find(job, exit_status)
        if lesson := lessons.first_fault(job, matches, found, exit_status):
            found = replace(found, diagnosis=self._taught(job, found, lesson), blamed=lesson.candidate)
        ignored = [*found.diagnosis.ignored, *as_ignored(harmless)]
        return replace(found, diagnosis=replace(found.diagnosis, ignored=ignored), dismissed=list(harmless))

    def _find(self, job: Job, exit_status: int | None) -> Finding:
        if not (candidates := self._sorter.candidates(job)):
            return Finding(self._no_cause([], _NO_EVENTS_CONFIDENCE, exit_status), [], None, None)
        ranking = self._rank(candidates)
        diagnosis = self._diagnose(job, candidates, ranking, exit_status)
        first = candidates[ranking.first] if diagnosis.cause else None
        return Finding(diagnosis, candidates, first, first)

    def _rank(self, candidates: list[Candidate]) -> Ranking:
        ranker = self.bundle.ranker
        return Ranking.of(describe(candidates), [each.label for each in candidates], ranker.fatal, ranker.cause)

    def _diagnose(self, job: Job, candidates: list[Candidate], ranking: Ranking, exit_status: int | None) -> Diagnosis:
        ranker = self.bundle.ranker
        at_worst = ranker.failed.chance(ranking.failed_inputs(harmless=0))
        if at_worst < _NO_SIGN_OF_FAILURE:  # the encoder could not change the answer
            return self._no_cause(candidates, 1 - at_worst, exit_status)
        meaning = guess(self.bundle, candidates[ranking.first].event.masked)
        failed = ranker.failed.chance(ranking.failed_inputs(meaning.harmless))
        signalled = self._exit_guess(exit_status).label != UNKNOWN if exit_status else False
        if failed < (_SIGN_OF_A_KNOWN_FAILURE if exit_status and not signalled else 0.5):
            return self._no_cause(candidates, 1 - failed, exit_status, meaning)
        if signalled and meaning.label == UNKNOWN:
            return self._no_cause([], _NO_EVENTS_CONFIDENCE, exit_status)
        failed = max(failed, (1 + failed) / 2) if exit_status else failed
        confidence = ranker.right.chance(ranking.right_inputs(failed, meaning.chances[meaning.label], meaning.nearest))
        story = story_of_failure(job, candidates, ranking, meaning.label, self.bundle.taxonomy[meaning.label].role)
        return self._failure(meaning, confidence, story)

    def _taught(self, job: Job, found: Finding, lesson: Lesson) -> Diagnosis:
        name, first = lesson.example.label, lesson.candidate
        candidates = [*(each for each in found.candidates if each is not first), first]
        ranking = replace(self._rank(candidates), first=len(candidates) - 1)
        meaning = replace(guess(self.bundle, first.event.masked), label=name, method="neighbours")
        story = story_of_failure(job, candidates, ranking, name, lesson.label.role)
        confidence = max(lesson.confidence, found.diagnosis.confidence * (found.diagnosis.label == name))
        diagnosis = self._failure(meaning, confidence, story, lesson.label)
        return replace(diagnosis, summary=f"{diagnosis.summary} Taught by example {lesson.example.id}.")

    def _exit_guess(self, exit_status: int) -> Guess:
        meaning = guess(self.bundle, wording.describe_exit(exit_status))
        by_signal = self.bundle.taxonomy[meaning.label].role in ("signal", "stop") and meaning.masked.startswith(
            "Signal"
        )
        return meaning if by_signal else replace(meaning, label=UNKNOWN, method="classifier", chances={UNKNOWN: 1.0})

    def _failure(self, meaning: Guess, confidence: float, story: Story, taught: Label | None = None) -> Diagnosis:
        label = taught or self.bundle.taxonomy[meaning.label]
        rivals = {name: chance for name, chance in meaning.chances.items() if name != meaning.label}
        scale = min(1.0, (1 - confidence) / max(sum(rivals.values()), 1e-6))
        return Diagnosis(
            label=meaning.label,
            confidence=round(confidence, 3),
            method=meaning.method,
            summary=wording.summary_of_failure(label, story, self.bundle.taxonomy),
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
            model=self.bundle.version,
            masked=meaning.masked if story.cause else "",
            nearby=evidence.nearby(story.place) if story.place else list,
        )

    def _no_cause(
        self, candidates: list[Candidate], confidence: float, exit_status: int | None, best: Guess | None = None
    ) -> Diagnosis:
        """The log shows no fault: either there was none, or the exit status is all that there is to go by."""
        if exit_status:
            meaning = self._exit_guess(exit_status)
            diagnosis = self._failure(meaning, confidence * meaning.chances[meaning.label], Story(survived(candidates)))
            return replace(diagnosis, summary=f"{diagnosis.summary[:-1]} (exit status {exit_status}).")
        ended: Ended = "finished" if exit_status == 0 or signed_off(candidates) else "unclear"
        return Diagnosis(
            label=NONE,
            confidence=round(confidence, 3),
            method="classifier",
            summary=wording.summary_of_no_failure(ended),
            ended=ended,
            action="none",
            advice=[],
            cause=None,
            echoes=[],
            suspects=[],
            ignored=survived(candidates),
            alternatives=_alternatives({best.label: 1 - confidence} if best and confidence < 0.9 else {}),
            similar_issues=[],
            fingerprint=None,
            model=self.bundle.version,
        )


def _alternatives(chances: dict[str, float]) -> list[Alternative]:
    return [Alternative(name, round(chance, 3)) for name, chance in chances.items() if chance >= _LEAST_ALTERNATIVE]
