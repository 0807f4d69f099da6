"""Lays out the chart of failures over time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import count
from typing import NamedTuple

OTHER = "other"
_MOST_COLUMNS = 62
_MOST_CAPTIONS = 7
_GRID_LINES = 5


class _Unit(NamedTuple):
    name: str
    number: Callable[[date], int]
    caption: Callable[[int], str]


def _day(ordinal: int) -> str:
    day = date.fromordinal(ordinal)
    return f"{day.day} {day:%b %Y}"


_UNITS = [
    _Unit("day", date.toordinal, _day),
    _Unit("week", lambda day: (day.toordinal() - 1) // 7, lambda week: _day(week * 7 + 1)),
    _Unit("month", lambda day: day.year * 12 + day.month - 1, lambda n: f"{date(n // 12, n % 12 + 1, 1):%b %Y}"),
    _Unit("year", lambda day: day.year, str),
]


class Column(NamedTuple):
    caption: str
    captioned: bool
    counts: Counter[str]


class Timeline(NamedTuple):
    unit: str
    columns: list[Column]
    ticks: range
    """From zero to the top of the chart."""

    @property
    def jobs(self) -> int:
        return sum(column.counts.total() for column in self.columns)


def timeline(days: Mapping[date, Counter[str]], named: Sequence[str]) -> Timeline:
    """Labels other than the named ones are counted together."""
    first, last = min(days), max(days)
    unit = next((unit for unit in _UNITS if unit.number(last) - unit.number(first) < _MOST_COLUMNS), _UNITS[-1])
    numbers = range(unit.number(first), unit.number(last) + 1)
    captioned = numbers[:: -(-len(numbers) // _MOST_CAPTIONS)]
    columns = {number: Column(unit.caption(number), number in captioned, Counter()) for number in numbers}
    for day, labels in days.items():
        for label, jobs in labels.items():
            columns[unit.number(day)].counts[label if label in named else OTHER] += jobs
    tallest = max(column.counts.total() for column in columns.values())
    round_steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in round_steps if step * _GRID_LINES >= tallest)
    return Timeline(unit.name, list(columns.values()), range(0, tallest + step, step))
