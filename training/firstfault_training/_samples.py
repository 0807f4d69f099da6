"""What a labelled job teaches the ranker, as plain data that no longer needs its logs."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstfault.cause.attribution import first_copy, first_to_exit
from firstfault.cause.candidates import Candidate, reading, shortlist
from firstfault.cause.context import context_of
from firstfault.cause.course import courses
from firstfault.cause.evidence import is_relay
from firstfault.cause.features import OWN, describe
from firstfault.model.lexical import Floats
from firstfault.taxonomy import NONE, UNKNOWN, WRAPPER
from firstfault.timeline import Timeline
from firstfault_training._labelled_logs import Truth, owner_of

FOLDS = 5


@dataclass(frozen=True)
class Sample:
    name: str
    origin: str
    """The set that it is from, or how it was made."""
    truth: Truth
    readings: list[str]
    own: Floats
    relations: NDArray[np.float16]
    is_cause: NDArray[np.bool_]
    """Whether the line that would be reported for each message is a right one."""
    states_cause: NDArray[np.bool_]
    """Whether it, or a line with the same words in the same part of the job, is."""
    contexts: list[set[str]]
    """Where each message was raised. Made jobs have none."""

    @property
    def fold(self) -> int:
        return fold_of(owner_of(self.truth.source))

    def column(self, name: str) -> Floats:
        return self.own[:, OWN.index(name)]

    def right_classes(self, classes: Sequence[str]) -> NDArray[np.bool_]:
        """Whether each of the text model's classes gives a right label."""
        return np.array([self.truth.accepts(UNKNOWN if name == WRAPPER else name) for name in classes])

    @property
    def is_report(self) -> NDArray[np.bool_]:
        """Whether each message is a launcher's or a shell's word of a process's end."""
        return self.column("exited") + self.column("torn_down") > 0

    @property
    def best_cause(self) -> int | None:
        """Of several right lines, the first exception states the fault best, and a launcher's report least well."""
        states = self.column("raised") * [not is_relay(text) for text in self.readings]
        merits = self.is_cause * (2 + states - self.is_report - self.column("in_prose") / 2)
        return int(merits.argmax()) if self.truth.label != NONE and self.is_cause.any() else None


def fold_of(key: str) -> int:
    """By hash, so that an example stays in its fold as the data grows."""
    return zlib.crc32(key.encode()) % FOLDS


def sample_of(name: str, origin: str, timeline: Timeline, truth: Truth, *, is_made: bool = False) -> Sample:
    messages = shortlist(timeline)
    candidates = [
        Candidate(message, course, "", np.zeros(0, dtype=np.float32))
        for message, course in zip(messages, courses(timeline, messages), strict=True)
    ]
    places = [first_copy(each.message, first_to_exit(candidates, each)) for each in candidates]
    is_cause = [truth.is_cause(place.file, place.line_number) for place in places]
    marked = {
        (each.message.masked, each.course.episode)
        for each, right in zip(candidates, is_cause, strict=True)
        if right or any(truth.is_cause(copy.file, copy.line_number) for copy in each.message.copies[:64])
    }
    own, relations = describe(messages, [each.course for each in candidates], None)
    return Sample(
        name,
        origin,
        truth,
        [reading(message) for message in messages],
        own,
        relations.astype(np.float16),
        np.array(is_cause, dtype=bool),
        np.array([(each.message.masked, each.course.episode) in marked for each in candidates], dtype=bool),
        [] if is_made else [context_of(message, messages) for message in messages],
    )
