"""When a job took its last steps."""

from typing import NamedTuple

from firstfault.read.alarms import GRAVE
from firstfault.timeline.places import Rows
from firstfault.timeline.process import WARNING
from firstfault.timeline.times import states_day

_MOST_UNDATED = 64


class Step(NamedTuple):
    time: float
    row: int


def dated(log: Rows, row: int) -> float | None:
    """The row's own time, if it comes with its day."""
    printed = log.line(row).time
    return log.seconds(printed) if printed and states_day(printed) else None


def last_steps(log: Rows, count: int | None = None) -> list[Step]:
    """The last rows of progress that are dated, one for each second, the latest first."""
    steps: list[Step] = []
    undated = 0
    for row in reversed(log.progress_rows()):
        if (time := dated(log, row)) is None:
            undated += 1
        elif not steps or steps[-1].time - time >= 1:
            line, undated = log.line(row), 0
            if line.severity < WARNING and not line.from_system and not GRAVE.is_in(line.text.encode(errors="replace")):
                steps.append(Step(time, row))
        if len(steps) == count or undated > _MOST_UNDATED:
            break
    return steps
