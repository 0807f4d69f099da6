"""Turns a labelled job into what the ranker is shown: its features, the right answers, and how much it counts."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from firstfault.cause.candidates import KINDS, QuickTier
from firstfault.cause.features import OWN, status_column
from firstfault.model.bundle import TextModel
from firstfault.model.lexical import Floats
from firstfault.taxonomy import NONE
from firstfault_training._compose.jobs import COMPOSED
from firstfault_training._compose.variants import VARIANT
from firstfault_training._labelled_logs import owner_of
from firstfault_training._samples import Sample

# How much one job counts in the loss. Real jobs of several ranks are few, and are what the product is for.
_REAL, _MULTI_RANK, _PAGE, _MADE = 1.0, 2.0, 0.7, 0.25
_JOBS_OF_ONE_OWNER = 8
_ANY_STATEMENT = 0.05
_SAME_WORDS = 0.1
_COLUMN = {name: column for column, name in enumerate((*OWN, *KINDS))}


class Lesson(NamedTuple):
    own: Floats
    relations: Floats
    right: Floats
    """How right each message is as the answer, and last how right "no failure" is."""
    weight: float


def features_of(sample: Sample, tier: QuickTier) -> tuple[Floats, Floats]:
    """The ranker's input for each message, and each message's chances by class."""
    chances = tier.chances(sample.readings)
    return np.hstack([sample.own, chances @ tier.by_kind]), chances


def lessons_of(samples: Sequence[Sample], models: Sequence[TextModel]) -> Iterator[tuple[Sample, Lesson]]:
    """A real job is read by the model that never saw its owner, so the ranker meets the text model as strangers do."""
    tiers = [QuickTier(model) for model in models]
    jobs = Counter(owner_of(each.truth.source) for each in samples if each.origin not in (VARIANT, COMPOSED))
    chance = random.Random(0)
    for sample in (each for each in samples if each.readings):
        own, chances = features_of(sample, tiers[sample.fold])
        right = _right_answers(sample, chances, models[0].classes)
        if not right.any():
            continue
        weight = _MULTI_RANK if sample.truth.multi_rank else _PAGE if own[0, _COLUMN["on_page"]] else _REAL
        weight *= min(1.0, _JOBS_OF_ONE_OWNER / max(jobs[owner_of(sample.truth.source)], 1)) ** 0.5
        lesson = Lesson(own, sample.relations.astype(np.float16), right, weight)
        if sample.origin in (VARIANT, COMPOSED):
            lesson = _with_callers_knowledge(lesson._replace(weight=_MADE * min(weight, 1.5)), chance)
        yield sample, lesson


def _right_answers(sample: Sample, chances: Floats, classes: list[str]) -> Floats:
    """Of several right lines, the one whose words give the right label is best."""
    truth = sample.truth
    fits = chances @ sample.right_classes(classes).astype(np.float32)
    if truth.label == NONE and not truth.places:
        right = fits * (fits > 0.5) * _SAME_WORDS
    elif truth.places:
        right = np.maximum(sample.is_cause, _SAME_WORDS * sample.states_cause) * (fits + _ANY_STATEMENT)
    else:
        right = fits * (fits > 0.5)
    return np.append(right, right.max() or 1 if truth.accepts(NONE) else 0).astype(np.float32)


def _with_callers_knowledge(lesson: Lesson, chance: random.Random) -> Lesson:
    """Labelled logs come without an exit status or taught examples, so some made jobs are given them."""
    own, right = lesson.own, lesson.right
    failed, draw = not right[-1], chance.random()
    cause = own[right[:-1].argmax()]
    by_signal = sum(cause[_COLUMN[kind]] for kind in ("signal", "stop", "outside", "platform", "waiting")) > 0.5
    if draw < 0.03 or (draw < 0.1 and not failed):  # a job script may end well whatever its commands did
        own[:, status_column(0)] = 1
    elif draw < 0.25 and failed:
        own[:, status_column(137 if by_signal and chance.random() < 0.7 else 1)] = 1
    elif not failed and (uncaught := _uncaught_in_last_attempt(own)).any() and draw < 0.55:
        own[:, status_column(1)] = 1
        lesson = lesson._replace(right=np.append(uncaught, np.float32(0)))
    elif draw < 0.2:  # it died without a word
        own[:, status_column(chance.choice((1, 137, 137)))] = 1
    return _with_a_taught_line(lesson, chance) if chance.random() < 0.1 else lesson


def _uncaught_in_last_attempt(own: Floats) -> Floats:
    excuses = [_COLUMN[name] for name in ("in_background", "logged_as_warning", "logged_as_error", "restarts_after")]
    return own[:, _COLUMN["uncaught"]] * ~own[:, excuses].any(axis=1)


def _with_a_taught_line(lesson: Lesson, chance: random.Random) -> Lesson:
    """A line that was taught as a fault, and that the job did not outlive, is the cause unless a fault precedes it."""
    own, right = lesson.own, lesson.right
    column = {name: own[:, at] for name, at in _COLUMN.items()}
    could_be = (column["episode"] + column["exited"] + column["torn_down"] + column["status_zero"] == 0).nonzero()[0]
    if not len(could_be):
        return lesson
    taught = chance.choice(could_be.tolist())
    is_fault = (column["fault"] + column["generic"] + column["platform"] + column["outside"] > 0.5) * right[:-1]
    earlier = is_fault[:taught].any() and not right[taught]
    own[taught, -len(KINDS) :] = [kind == "fault" for kind in KINDS]
    own[taught, _COLUMN["taught"]] = 1
    return lesson if earlier else lesson._replace(right=np.eye(len(right), dtype=np.float32)[taught])
