"""Finds a job's first fault: one learned choice among its messages and "no failure"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstfault.cause.attribution import first_copy, first_to_exit, process_of
from firstfault.cause.candidates import Candidate, reading
from firstfault.cause.choice import choose
from firstfault.cause.context import context_of
from firstfault.cause.evidence import raised_with
from firstfault.cause.features import OWN, describe
from firstfault.model.bundle import Bundle
from firstfault.model.guess import Guess, guess
from firstfault.taxonomy import UNKNOWN, Label
from firstfault.timeline.events import Exited, Message, TornDown
from firstfault.timeline.places import Place
from firstfault.timeline.process import UNKNOWN_PROCESS, Process

_SURELY_HEALTHY = 0.98  # the encoder could not change the answer
_TAUGHT = OWN.index("taught")


@dataclass(frozen=True)
class Fault:
    candidate: Candidate
    name: str
    label: Label
    confidence: float
    rivals: dict[str, float]
    """The chances of the other labels that it could be."""
    meaning: Guess
    place: Place
    """The copy of the message that was printed first."""
    process: Process
    first_out: Exited | None
    """The launcher's report of the first process to end."""
    example_id: str | None = None
    """Of the taught example that gave the label."""

    @property
    def message(self) -> Message:
        return self.candidate.message

    @property
    def is_only_a_wrapper(self) -> bool:
        """Whether the log says that the job failed, and nothing of why."""
        is_report = isinstance(self.message, Exited | TornDown) or self.candidate.kind == "wrapper"
        return self.name == UNKNOWN and is_report


@dataclass(frozen=True)
class Verdict:
    candidates: Sequence[Candidate]
    fault: Fault | None
    healthy: float
    """The chance that no message is a fault that ended the job."""
    runner_up: str | None = None
    """Without a fault, the label that it would have had."""


def first_fault(
    bundle: Bundle, candidates: Sequence[Candidate], exit_status: int | None, *, surely_failed: bool = False
) -> Verdict:
    if not candidates:
        return Verdict(candidates, None, 1.0)
    messages = [each.message for each in candidates]
    own, relations = describe(messages, [each.course for each in candidates], exit_status)
    own[:, _TAUGHT] = [each.taught for each in candidates]
    chances = bundle.ranker.chances(np.hstack([own, [each.kinds for each in candidates]]), relations)
    healthy = 0.0 if surely_failed else float(chances[-1])
    if healthy > _SURELY_HEALTHY:
        return Verdict(candidates, None, bundle.calibration.chance_healthy(healthy))
    choice = choose(chances[:-1], lambda at: guess(bundle, reading(messages[at]), context_of(messages[at], messages)))
    if (calibrated := bundle.calibration.chance_healthy(healthy)) >= bundle.calibration.least_healthy:
        return Verdict(candidates, None, calibrated, choice.label)
    chosen = candidates[choice.position]
    inputs = choice.confidence_inputs(bundle, healthy, on_page=chosen.message.place.log.is_page)
    rivals = {name: chance for name, chance in choice.chances.items() if name != choice.label}
    first_out = first_to_exit(candidates, chosen)
    fault = Fault(
        chosen,
        choice.label,
        bundle.taxonomy[choice.label],
        bundle.calibration.right.chance(inputs),
        rivals,
        choice.meaning,
        first_copy(chosen.message, first_out),
        UNKNOWN_PROCESS,
        first_out,
    )
    return Verdict(candidates, with_process(fault, candidates), calibrated)


def with_process(fault: Fault, candidates: Sequence[Candidate]) -> Fault:
    """Depends on the label's role."""
    if fault.is_only_a_wrapper:
        return replace(fault, process=UNKNOWN_PROCESS)
    message, place = fault.message, fault.place
    if (
        place.process.rank is None
        and (raised := raised_with(message, [each.message for each in candidates])) is not message
    ):
        message, place = raised, raised.place  # a row of detail has no prefix of its own
    return replace(
        fault, process=process_of(message, place, fault.label.role, fault.first_out).filled_from(fault.place.process)
    )
