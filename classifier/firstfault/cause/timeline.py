"""Orders what different ranks and files printed."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from firstfault.chunk.events import Place

T = TypeVar("T")

# "2025-05-24 11:11:33,120", "05-24 11:11:33", glog's "0524 11:11:33"
_TIME = re.compile(r"(?:(?:\d{4}[-/])?(\d\d?)[-/]?(\d\d)(?:[-/]\d{2,4})?[ T_-])?(\d\d):(\d\d):(\d\d)([.,]\d+)?")


def moment(place: Place) -> float | None:
    """Seconds into the year, roughly: enough to order one job's lines."""
    if not (time := place.line.time) or not (found := _TIME.fullmatch(time)) or not found[1]:
        return None
    month, day, hours, minutes, seconds = map(int, found.groups()[:5])
    return (((month * 31 + day) * 24 + hours) * 60 + minutes) * 60 + seconds + float("0." + (found[6] or ".0")[1:])


def in_time_order(items: Sequence[T], place_of: Callable[[T], Place]) -> list[T]:
    """Items that carry a time swap places among themselves; the others keep theirs."""
    timed = [(position, when) for position, item in enumerate(items) if (when := moment(place_of(item))) is not None]
    ordered = list(items)
    for (slot, _), (position, _) in zip(timed, sorted(timed, key=lambda pair: pair[1]), strict=True):
        ordered[slot] = items[position]
    return ordered
