"""The known problems of each label, and the choice among them. docs/problems.md describes the files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import rtoml

from firstfault.explain.failure import Failure
from firstfault.explain.likeness import Examples, Term, terms
from firstfault.explain.slots import Slots
from firstfault.explain.templates import holds

FOLDER = Path(__file__).with_name("problems")

_ALIKE = 0.48
_ALIKE_IN_ANOTHER_LABEL = 0.6
_SAME_MESSAGE = 0.7  # other labels' problems are not tried
_WORTH_OF_A_CONDITION = 0.2  # a problem whose `when` holds needs this much less likeness


@dataclass(frozen=True)
class Problem:
    name: str
    advice: Sequence[str]
    examples: Sequence[str] = ()
    precedes: bool = False
    slots: Sequence[str] = ()
    nearby_slots: Sequence[str] = ()
    earlier_slots: Sequence[str] = ()
    trace_slots: Sequence[str] = ()
    when: str = ""
    sentence: Sequence[str] = ()
    action: Sequence[str] = ()

    def slots_from(self, common: Slots) -> Slots:
        return common.with_patterns(self.slots, self.nearby_slots, self.earlier_slots, self.trace_slots)

    @property
    def allowance(self) -> float:
        """Only a condition that asks for something is evidence."""
        return _WORTH_OF_A_CONDITION * any(not term.startswith("!") for term in self.when.split())


@cache
def labels_with_problems() -> frozenset[str]:
    return frozenset(path.stem for path in FOLDER.glob("*.toml"))


def has_problems(label: str) -> bool:
    return label in labels_with_problems()


@cache
def problems_of(label: str) -> tuple[list[Problem], list[str]]:
    """A label's own problems, and the labels whose problems are tried if none of these fits."""
    tables = rtoml.loads((FOLDER / f"{label}.toml").read_text(encoding="utf-8"))
    see_also = tables.pop("see_also", [])
    return [Problem(name, **table) for name, table in tables.items()], see_also


def problem_of(failure: Failure, slots: Slots) -> Problem | None:
    if not failure.masked or not has_problems(failure.name):
        return None
    own, see_also = problems_of(failure.name)
    if problem := _first_that_holds((each for each in own if each.precedes), slots):
        return problem
    message, best, least = terms(slots.message), None, _ALIKE
    for label in (failure.name, *see_also):
        if closest := _closest(label, message, slots, least):
            least, best = closest
        if least >= _SAME_MESSAGE:
            break
        least = max(least, _ALIKE_IN_ANOTHER_LABEL)
    return best or _first_that_holds((each for each in own if not each.examples and not each.precedes), slots)


def _first_that_holds(problems: Iterable[Problem], slots: Slots) -> Problem | None:
    return next((problem for problem in problems if holds(problem.when, problem.slots_from(slots))), None)


def _closest(label: str, message: set[Term], slots: Slots, least: float) -> tuple[float, Problem] | None:
    """Of problems that are equally alike, the first in the file."""
    problems, examples = _examples_of(label)
    alike = examples.likeness(message, least - _WORTH_OF_A_CONDITION)
    scored = [(likeness + problems[each].allowance, problems[each]) for each, likeness in sorted(alike.items())]
    for score, problem in sorted(scored, key=lambda each: -each[0]):
        if score > least and holds(problem.when, problem.slots_from(slots)):
            return score, problem
    return None


@cache
def _examples_of(label: str) -> tuple[list[Problem], Examples]:
    """Each example's problem, and the examples."""
    problems = problems_of(label)[0]
    owners = [problem for problem in problems for _ in problem.examples]
    return owners, Examples([example for problem in problems for example in problem.examples])
