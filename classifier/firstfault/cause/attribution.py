"""Works out which copy of a message came first, and which process it came from."""

from collections.abc import Sequence

from firstfault.cause.candidates import Candidate
from firstfault.dialects.base import SIGNALS
from firstfault.timeline.events import Exited, Message, Notice
from firstfault.timeline.places import Place
from firstfault.timeline.process import Process

_MOST_COPIES_TIMED = 4096
_KILLED = (-SIGNALS["SIGKILL"], None)


def first_to_exit(candidates: Sequence[Candidate], cause: Candidate) -> Exited | None:
    """The process that a launcher saw fail first, in the cause's part of the job or after it."""
    exits = [
        each.message
        for each in candidates
        if isinstance(each.message, Exited) and each.message.process.rank is not None
        if each.course.episode <= cause.course.episode or each.message.place.log is not cause.message.place.log
        if not (each.message.section and each.message.section.failed_first is False)
    ]
    if summarised := [each for each in exits if each.section and each.time]:
        return min(summarised, key=lambda each: each.time or 0)
    return exits[0] if exits else None


def first_copy(message: Message, first_out: Exited | None) -> Place:
    """Of the ranks that printed the same line, the one that did so first."""
    if len(message.copies) == 1 or isinstance(message, Exited) or message.place not in message.copies:
        return message.place
    copies = message.copies[:_MOST_COPIES_TIMED]
    timed = ((time, position) for position, place in enumerate(copies) if (time := place.time) is not None)
    if message.place.time is not None:
        return copies[earliest[1]] if (earliest := min(timed, default=None)) else message.place
    if not first_out or (rank := first_out.process.rank) is None or any(timed):
        return message.place
    return next((place for place in copies if place.rank == rank), message.place)


def process_of(message: Message, place: Place, role: str, first_out: Exited | None) -> Process:
    """A line without a rank is put down to the process that the launcher saw fail, if that fits its role."""
    process = message.process if place == message.place else place.process
    if process.rank is not None or not first_out:
        return process
    explains_a_kill = role == "platform" and (first_out.code in _KILLED or message.traceback is not None)
    is_its_own = role in ("fault", "generic", "signal") and not isinstance(message, Notice)
    elsewhere = process.location and first_out.process.location not in (None, process.location)
    if (is_its_own or explains_a_kill or isinstance(message, Exited)) and not elsewhere:
        return first_out.process.filled_from(process)
    return process


def ranks_of(message: Message) -> set[int]:
    if isinstance(message, Exited) and not message.section:
        return {rank for rank in [message.process.rank] if rank is not None}
    return {rank for place in message.copies if (rank := place.rank) is not None}
