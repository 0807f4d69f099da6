"""Gives each message of a job the quick tier's view of what it means."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from firstfault.cause.course import Course, courses
from firstfault.dialects.base import SIGNAL_NAMES
from firstfault.model.bundle import TextModel
from firstfault.model.heads import softmax
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS, UNKNOWN, WRAPPER, Role
from firstfault.timeline import Timeline
from firstfault.timeline.events import Exited, Message, Reported, TornDown

KINDS = (HARMLESS, FINISHED, WRAPPER, *get_args(Role))
"""What the ranker knows of a message's meaning. It sees no label, so it serves any taxonomy."""
MOST_CANDIDATES = 64
BARE_EXIT = "Process failed with exit code 1"
"""What the model reads of a report that gives no reason."""

_SHELL_CODES = 124  # from here on, a shell's or timeout's exit code says why


@dataclass(frozen=True, slots=True)
class Candidate:
    message: Message
    course: Course
    label: str
    """The quick tier's best failure label, or `unknown` for a wrapper."""
    kinds: Floats
    taught: bool = False

    @property
    def kind(self) -> str:
        return KINDS[int(self.kinds.argmax())]


def reading(message: Message) -> str:
    """What the model reads. Each launcher has its own words for a signal, so the signal's name is added."""
    says_no_more = isinstance(message, Exited) and not message.traceback and 0 < (message.code or 0) < _SHELL_CODES
    if isinstance(message, TornDown) or says_no_more:
        return BARE_EXIT
    name = SIGNAL_NAMES.get(-(message.code or 0)) if isinstance(message, Exited) else None
    return f"{message.masked} {name}" if name and name not in message.masked else message.masked


def shortlist(timeline: Timeline) -> list[Message]:
    """Of a flood, the earliest and the latest are kept, and plain lines go before exceptions and reports do."""
    messages = timeline.messages
    if len(messages) <= MOST_CANDIDATES:
        return messages
    last = len(messages) - 1
    order = sorted(
        range(len(messages)),
        key=lambda at: (
            isinstance(messages[at], Reported) and not messages[at].asked_for and last - at > MOST_CANDIDATES // 4,
            min(2 * at, last - at),
        ),
    )
    return [messages[at] for at in sorted(order[:MOST_CANDIDATES])]


class QuickTier:
    def __init__(self, model: TextModel) -> None:
        classes, taxonomy = model.classes, model.taxonomy
        self._lexical = model.lexical
        self._labels = [name if name in taxonomy else UNKNOWN for name in classes]
        self._failures = np.array([name not in (HARMLESS, FINISHED) for name in classes], dtype=np.float32)
        kinds = [taxonomy[name].role if name in taxonomy else name for name in classes]
        self.by_kind = np.array([[kind == column for column in KINDS] for kind in kinds], dtype=np.float32)

    def chances(self, readings: list[str]) -> Floats:
        return softmax(self._lexical.logits(readings))

    def candidates(self, timeline: Timeline) -> list[Candidate]:
        if not (messages := shortlist(timeline)):
            return []
        chances = self.chances([reading(message) for message in messages])
        best = (chances * self._failures).argmax(axis=1).tolist()
        rows = zip(messages, courses(timeline, messages), best, chances @ self.by_kind, strict=True)
        return [Candidate(message, course, self._labels[label], kinds) for message, course, label, kinds in rows]
