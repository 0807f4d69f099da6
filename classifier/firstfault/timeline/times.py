"""Turns the times that logs print into full dates."""

import re
from contextlib import suppress
from datetime import MAXYEAR, UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# "2025-05-24 11:11:33,120", "5/24/2025, 1:11:33 PM", "Sat May 24 11:11:33 UTC 2025"
_TIME = re.compile(
    r"(?P<date>(?:[\d ,./@:T_-]|[A-Z][a-z]{2}){0,26}?)(?<!\d)"
    r"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<seconds>\d\d(?:[.,]\d{1,9})?)"
    r"(?: (?P<half>[AP])M\b)?(?: [A-Z]{2,5})*(?P<year> \d{4})?"
)
_YEAR = re.compile(rb"20[12]\d")
_DATED = re.compile(
    rb"20\d\d[-/]\d\d[-/]\d\d[ T_-]\d\d:\d\d:\d\d|\d\d/\d\d/20\d\d \d\d:\d\d:\d\d"
    rb"|(?:%b) +\d\d? \d\d:\d\d:\d\d(?: [A-Z]{2,5})* 20\d\d" % "|".join(_MONTHS).encode()
)
_YEARS_TRIED = 16
_ANY_YEAR = datetime(2000, 7, 1, tzinfo=UTC)
"""Stands in where no log gives a date, so that times can still be compared."""
_HALF_A_YEAR = timedelta(days=183)


class Day(NamedTuple):
    """0 for a part that is not printed."""

    year: int = 0
    month: int = 0
    day: int = 0


class PrintedTime(NamedTuple):
    days: tuple[Day, ...]
    """Each way to read the date, the likeliest first: "3/4/2025" may be in March or in April."""
    hour: int
    minute: int
    seconds: str
    """With the fraction, as printed."""

    def on(self, year: int, month: int, day: int) -> datetime:
        """Raises ValueError if there is no such time."""
        second, microsecond = int(self.seconds[:2]), int(self.seconds[3:9].ljust(6, "0"))
        return datetime(year, month, day, self.hour, self.minute, second, microsecond, UTC)


def parse_time(printed: str) -> PrintedTime | None:
    """Zones are left aside: few logs give them."""
    if not (found := _TIME.match(printed)):
        return None
    hour = int(found["hour"]) % 12 + 12 * (found["half"] == "P") if found["half"] else int(found["hour"])
    days = _days(found["date"], int(found["year"] or 0))
    return PrintedTime(days, hour, int(found["minute"]), found["seconds"]) if days else None


@lru_cache(maxsize=256)
def _days(date: str, year_after_clock: int) -> tuple[Day, ...]:
    """Empty where the text before the clock is no date."""
    month = next((number for number, name in enumerate(_MONTHS, 1) if name in date), 0)
    match [int(number) for number in re.findall(r"\d+", date)]:
        case numbers if max(numbers, default=0) > MAXYEAR:
            return ()
        case [] if not date:
            return (Day(),)
        case [day] if month:
            return (Day(year_after_clock, month, day),)
        case [first, second] if month:
            return (Day(max(first, second), month, min(first, second)),) if max(first, second) > 99 else ()
        case [first, second]:
            return Day(0, first, second), Day(0, second, first)
        case [year, month, day] if year > 99:
            return (Day(year, month, day),)
        case [first, second, year] if year > 99:
            return Day(year, first, second), Day(year, second, first)
        case [first, second, third]:
            return Day(2000 + third, first, second), Day(2000 + first, second, third)
    return ()


@lru_cache(maxsize=1024)
def moment(printed: str, near: datetime | None) -> datetime | None:
    """What `printed` leaves out is taken from `near`."""
    if not (time := parse_time(printed)):
        return None
    near = near or _ANY_YEAR
    for year, month, day in time.days:
        with suppress(ValueError):
            when = time.on(2000 + year % 100 if year else near.year, month or near.month, day or near.day)
            if not year and abs(when - near) > _HALF_A_YEAR and near is not _ANY_YEAR:  # at New Year
                return when.replace(year=when.year + (1 if when < near else -1))
            return when
    return None


def states_day(printed: str) -> bool:
    return ":" not in printed[:3]  # "11:11:33", "1:11:33"


def last_date_in(data: bytes) -> datetime | None:
    """The last time that comes with its year."""
    for year in [found.start() for found in _YEAR.finditer(data)][: -_YEARS_TRIED - 1 : -1]:
        if found := _DATED.search(data, max(year - 26, 0), year + 20):
            return moment(found[0].decode(), None)
    return None
