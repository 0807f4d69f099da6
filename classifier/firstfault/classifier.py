"""The front door: every interface is a thin shell over `Classifier`."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from firstfault.answers import Answers
from firstfault.background import meanwhile
from firstfault.blame import blame
from firstfault.cause.candidates import QuickTier
from firstfault.cause.fault import first_fault
from firstfault.chunk import compilations, timeline_of
from firstfault.diagnosis import Diagnosis
from firstfault.errors import NoTextError
from firstfault.model.bundle import load_bundle
from firstfault.normalise.job import JobText, normalise
from firstfault.read.sources import Log, open_logs
from firstfault.remarks import about_separate_jobs
from firstfault.taxonomy import Taxonomy
from firstfault.teaching.lessons import LiveLessons, Taught
from firstfault.timeline import Timeline
from firstfault_model import BUNDLE

PathLike = str | os.PathLike[str]


class Classifier:
    """Loads a model once, then diagnoses any number of jobs, from any number of threads.

    Each method takes the job's `exit_status`, as a shell (137) or Python (-9) gives it, if it is known.
    """

    def __init__(self, model: PathLike | None = None, *, lazy: bool = False) -> None:
        """`lazy` leaves the encoder on disk until a message needs it, which suits a process that reads one job."""
        with meanwhile(compilations()):
            self.bundle = load_bundle(BUNDLE if model is None else Path(model), lazy=lazy)
        self._quick_tier = QuickTier(self.bundle)
        self._answers = Answers(self.bundle)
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
            text = normalise(logs)
        except NoTextError as error:
            if not exit_status or error.binary:
                raise
            text = JobText([])
        return self.diagnose(text, exit_status)

    def diagnose(self, text: JobText, exit_status: int | None = None, *, silent_for: float | None = None) -> Diagnosis:
        """For a caller that has read the job already. `silent_for` is the seconds of silence for which it was ended."""
        count = text.count_unrelated_jobs()  # first, so that its memory does not add to the timeline's
        answer, timeline = self._diagnose(text, exit_status, silent_for)
        if not count:
            return answer
        if answer.cause and not timeline.has_a_log_per_rank:  # ranks and hosts can be joined only within one job
            alone, _ = self._diagnose(text.job_with(answer.cause.file), exit_status, silent_for)
            answer = alone if alone.cause else answer
        return replace(answer, summary=f"{answer.summary} {about_separate_jobs(count)}")

    def _diagnose(self, text: JobText, exit_status: int | None, silent_for: float | None) -> tuple[Diagnosis, Timeline]:
        lessons = self._lessons.current()
        status = exit_status if silent_for is None else None  # the status of a stalled job is its killer's doing
        timeline = timeline_of(text, lessons.quiet_rows) if lessons else timeline_of(text)
        candidates = self._quick_tier.candidates(timeline)
        found = (
            lessons.first_fault(candidates, status) if lessons else Taught(first_fault(self.bundle, candidates, status))
        )
        blamed = blame(timeline, found.verdict, silent_for)
        taxonomy = lessons.taxonomy if lessons else self.bundle.taxonomy
        return self._answers.diagnosis(text, timeline, found, blamed, taxonomy, status, silent_for), timeline
