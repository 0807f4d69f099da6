"""What the model made of a job, in the form that teaching corrects."""

from collections.abc import Sequence
from dataclasses import dataclass

from firstfault.cause.candidates import Candidate
from firstfault.chunk.events import Event
from firstfault.diagnosis import Diagnosis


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
