"""Puts the sentence, the advice and the action together."""

from dataclasses import dataclass
from itertools import islice
from typing import cast

from firstfault.diagnosis import Action
from firstfault.explain import sentence
from firstfault.explain.catalogue import has_problems, problem_of
from firstfault.explain.failure import Failure
from firstfault.explain.slots import Slots
from firstfault.explain.templates import filled

_SURE_ENOUGH: dict[Action, float] = {"retry": 0.85, "replace_node": 0.85, "fix": 0.5}
_MOST_ADVICE = 4


@dataclass(frozen=True)
class Explanation:
    summary: str
    advice: list[str]
    action: Action
    problem: str | None
    """None where the label's own advice is given."""


def explain(failure: Failure) -> Explanation:
    slots = Slots(failure)
    problem = None if failure.taught else problem_of(failure, slots)
    predicate, advice, action = None, [], _default_action(failure)
    if problem:
        slots = problem.slots_from(slots)
        predicate = next(filled(problem.sentence, slots), None)
        advice = list(islice(filled(problem.advice, slots), _MOST_ADVICE))
        action = cast(Action, next(filled(problem.action, slots), action))
    return Explanation(
        sentence.summary(failure, predicate),
        advice or list(failure.label.advice),
        action if failure.confidence >= _SURE_ENOUGH.get(action, 0.0) else "investigate",
        problem.name if problem else None,
    )


def _default_action(failure: Failure) -> Action:
    """A retry needs a problem that is known to pass. A label that users taught or defined is taken at its word."""
    if failure.label.action == "retry" and not failure.taught and has_problems(failure.name):
        return "investigate"
    return failure.label.action
