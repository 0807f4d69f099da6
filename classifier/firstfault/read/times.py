"""The times that log collectors write, and whether a log runs backwards."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise

from firstfault.timeline.times import Day, PrintedTime, parse_time

_MONTH = r"[ADFJMNOS][a-z]{2}"
_DATES = {
    "2025-03-04T": r"\d{4}[-/.]\d\d[-/.]\d\d(?:[T_-]|,? )",
    "3/4/2025, ": r"\d\d?[-/.]\d\d?(?:[-/.]\d{2,4})?,? ",
    "Tue Mar  4, 2025 @ ": rf"(?:[A-Z][a-z]{{2}},? )?{_MONTH} +\d\d?,? (?:\d{{4}},? (?:@ )?)?",
    "04/Mar/2025:": rf"(?:[A-Z][a-z]{{2}}, )?\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}[: ]",
}
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_ZONE = r"(?: [AP]M\b)?(?:Z| ?[+-]\d\d(?::?\d\d)?\b)?(?: (?:UTC|GMT|[A-Z]{1,2}[SD]T|CET)\b)?(?: 20\d\d(?=\]))?"
_EPOCH = r"1\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?(?!\w)"  # "1741082400037", in seconds down to nanoseconds
TIME = rf"(?:(?:{'|'.join(_DATES.values())})?{_CLOCK}{_ZONE}|{_EPOCH})"

DATED = 1e9
"""An instant below this has no year."""
_SAMPLED_LINES = 7
_SEARCHED_BYTES = 1500
_SIGNS = (rb":\d\d:\d\d", rb"1\d{9}")  # far quicker to find than the times that they are part of
_LONGEST_DATE = 30


@cache
def _anywhere() -> re.Pattern[bytes]:
    return re.compile(rf"(?<![\w.-]){TIME}".encode())


def instant(time: str) -> float | None:
    """Seconds since 1970, or since the start of the year or the day if no more is known. None for what is no time."""
    if time.isascii() and time.replace(".", "", 1).isdecimal():
        seconds = float(time[:30])
        while seconds > 10 * DATED:
            seconds /= 1000
        return seconds if seconds >= DATED else None
    if not (read := _read(time)):
        return None
    if isinstance(read, datetime):
        return (read if read.tzinfo else read.replace(tzinfo=UTC)).timestamp()
    _, month, day = _sure_day(read)
    return (((month * 31 + day) * 24 + read.hour) * 60 + read.minute) * 60 + float(read.seconds.replace(",", "."))


def shown_time(time: str) -> str | None:
    """In ISO 8601 with a space for the T and no zone, as far as the date is known."""
    if (seconds := instant(time)) is None:
        return None
    if isinstance(read := _read(time) or datetime.fromtimestamp(seconds, UTC), datetime):
        return read.replace(tzinfo=None).isoformat(" ").removesuffix("000")
    _, month, day = _sure_day(read)
    return f"{f'{month:02}-{day:02} ' if month else ''}{read.hour:02}:{read.minute:02}:{read.seconds}"


def _read(time: str) -> datetime | PrintedTime | None:
    """A datetime if the whole date is known."""
    if time[4:5] == "-" and len(time) > 10 and time[-1] not in "MCT":  # not "PM", "UTC", "PST"
        with suppress(ValueError):
            return datetime.fromisoformat(time)
    if printed := parse_time(time):
        with suppress(ValueError):
            return printed.on(*_sure_day(printed))
    return printed


def _sure_day(printed: PrintedTime) -> Day:
    """A wrong guess would put a log's lines out of order."""
    return printed.days[0] if len(printed.days) == 1 else Day()


def is_newest_first(data: bytes) -> bool:
    """Whether the first time in each of a few lines, from all over the text, is earlier than the one before."""
    last = _SAMPLED_LINES - 1

    def at(part: int) -> float:
        start = data.rfind(b"\n", 0, (len(data) - 1) * part // last) + 1
        text = data[start : start + _SEARCHED_BYTES]
        signs = [sign.start() for pattern in _SIGNS if (sign := re.search(pattern, text))]
        found = _anywhere().search(text, max(min(signs) - _LONGEST_DATE, 0)) if signs else None
        return (instant(found[0].decode()) or 0) if found else 0

    if not (newest := at(0)) or at(last // 2) >= newest or not all(instants := list(map(at, range(last + 1)))):
        return False
    steps = [later - earlier for earlier, later in pairwise(instants)]
    return sum(step < 0 for step in steps) > 1 + 2 * sum(step > 0 for step in steps)
