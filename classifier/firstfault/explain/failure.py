"""What is known of a failure, as plain data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from firstfault.diagnosis import Frame
from firstfault.taxonomy import Label
from firstfault.timeline.places import Place


@dataclass(frozen=True)
class Failure:
    """The caller masks the secrets in every text but the log at `place`, since any of it may be quoted."""

    name: str
    label: Label
    confidence: float
    text: str = ""
    """The message, with the rows of detail that follow it. Empty if the log shows no cause."""
    masked: str = ""
    """The message as the model saw it."""
    frames: Sequence[Frame] = ()
    code: Sequence[str] = ()
    """The traceback, outermost frame first, and each frame's line of source."""
    chain: Sequence[str] = ()
    """The messages of the other exceptions in its chain."""
    before: Callable[[], Sequence[str]] = tuple
    """Gives the last rows that the process printed before the message or its traceback."""
    place: Place | None = None
    """Where it is in the log, whose earlier rows are read only if a problem asks for them."""
    rank: int | None = None
    other_ranks: int = 0
    exit_status: int | None = None
    taught: bool = False
    """A taught label keeps its own advice and action."""
