"""Chooses the rows of a job that could be its first fault, and folds their repeats."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from firstfault.chunk.activity import Activity
from firstfault.chunk.progress import shows_progress
from firstfault.chunk.rows import LogRows
from firstfault.chunk.statements import finished, is_framing, message_at
from firstfault.dialects import python
from firstfault.normalise.mask import mask
from firstfault.read.alarms import grave, most_telling, templates
from firstfault.read.scan import cut_lines
from firstfault.timeline.events import Event, Exited, FailedCheck, Message, Notice, Raised, Reported, Section, TornDown
from firstfault.timeline.places import Place

T = TypeVar("T")

_QUOTA = 100
_BURST_ROWS = 48
_FILES_PER_MESSAGE = 4
_LAST_ROWS = 2
_MOST_COPIES = 1 << 15  # of a longer burst, the earliest and the last are kept
_SIGN_OFF = re.compile(rb"finish|complet|done|success|runtime|total.{0,12}time")  # in lower case
_CUT_OFF_RAISE = re.compile(r"raise ([\w.]+)\(?$")


def select_messages(
    logs: Mapping[LogRows, Activity], read: Mapping[LogRows, Sequence[Event]], also: Iterable[Place] = ()
) -> dict[LogRows, list[Message]]:
    """`read` is what the dialects found, and `also` are rows to take whatever their wording."""
    claimed = {event.place: event for events in read.values() for event in events if isinstance(event, Message)}
    found: dict[Place, Message] = {}
    own = {log: activity for log, activity in logs.items() if not log.is_system}
    for message in _from_alarms(own, claimed):
        # A row that completes an earlier one's message is already that message's.
        if message.place not in found or len(message.whole) > len(found[message.place].whole):
            found[message.place] = message
    found |= {message.place: message for message in _from_dialects(logs, read)}
    for log in _both_ends(list(own)):
        found |= {message.place: message for message in _unstated_exception(log, found)}
        repeats = {place for message in found.values() for place in message.copies[-_LAST_ROWS - 2 :]}
        for row in (*_last_rows(log, logs[log]), *_rows_before_launcher(log, read[log])):
            if (log, row) in found or (log, row) in claimed or (log, row) in repeats:
                continue
            if shows_progress(text := log.line(row).text.encode()) and not _SIGN_OFF.search(text, 0, 200):
                continue
            if last := message_at(log, row, alarming=False):
                last.occurrences = 0
                found.setdefault(last.place, last)
    by_log: dict[LogRows, list[Message]] = defaultdict(list)
    for place in also:
        assert isinstance(place.log, LogRows)
        if asked_for := found.get(place) or message_at(place.log, place.row, alarming=False):
            found.setdefault(asked_for.place, asked_for).asked_for = True
    for message in sorted(found.values(), key=lambda each: each.place.row):
        assert isinstance(message.place.log, LogRows)
        by_log[message.place.log].append(message)
    kept = {log: _in_sections(_outside_tracebacks(by_log[log]), read[log], claimed) for log in logs if log in by_log}
    return {log: messages for log, messages in kept.items() if messages}


def _outside_tracebacks(messages: list[Message]) -> list[Message]:
    """A traceback quotes whole statements, of which only the first row follows a frame."""
    kept: list[Message] = []
    starts: dict[str | None, int] = {}
    for message in reversed(messages):
        line = message.place.line
        if message.traceback:
            starts[line.tag] = message.traceback.first_row
        elif isinstance(message, Reported) and line.indent > 1 and starts.get(line.tag, math.inf) < message.place.row:
            continue
        kept.append(message)
    return kept[::-1]


def _in_sections(messages: list[Message], events: Sequence[Event], claimed: Mapping[Place, Message]) -> list[Message]:
    """Gives each message its section, and drops those in listings of code."""
    if not (sections := [event for event in events if isinstance(event, Section)]):
        return messages
    starts = [section.place.row for section in sections]
    for message in messages:
        if (position := bisect_right(starts, message.place.row)) and message.place.row <= sections[
            position - 1
        ].last_row:
            message.section = sections[position - 1]
    return [each for each in messages if not (each.section and each.section.is_code) or each.place in claimed]


def _both_ends(items: Sequence[T], count: int = _FILES_PER_MESSAGE) -> Sequence[T]:
    return items if len(items) <= 2 * count else [*items[:count], *items[-count:]]


def _from_alarms(logs: Mapping[LogRows, Activity], claimed: Mapping[Place, Message]) -> Iterator[Message]:
    keys = {log: templates(log.text.alarm_texts) for log in logs}
    samples: dict[bytes, bytes] = {}
    for log, own in keys.items():
        samples.update(zip(own, log.text.alarm_texts, strict=True))
    distinct, texts = list(samples), list(samples.values())
    wanted = [position for position in most_telling(texts, _QUOTA) if not python.is_frame(texts[position])]
    groups: dict[bytes, dict[LogRows, list[int]]] = {distinct[position]: defaultdict(list) for position in wanted}
    for log, own in keys.items():
        for key, row in zip(own, log.text.alarms.tolist(), strict=True):
            if key in groups and (not claimed or (log, row) not in claimed):
                groups[key][log].append(row)
    gravest = set(grave([texts[position] for position in wanted]))
    for position, rows_by_log in enumerate(groups.values()):
        for log, row, copies, occurrences in _bursts(rows_by_log, logs, careful=position in gravest):
            if not (message := message_at(log, row)):
                continue
            message.copies, message.occurrences = copies, occurrences
            yield message
            first = rows_by_log[log][0]
            if first != row and message.traceback and (earliest := message_at(log, first)):
                earliest.occurrences = occurrences
                yield earliest


def _from_dialects(logs: Mapping[LogRows, Activity], read: Mapping[LogRows, Sequence[Event]]) -> Iterator[Message]:
    groups: dict[Hashable, dict[LogRows, dict[int, Message]]] = defaultdict(lambda: defaultdict(dict))
    for log, events in read.items():
        firsts = {event.about for event in events if isinstance(event, Section) and event.failed_first}
        for event in events:
            if isinstance(event, Message):
                groups[_likeness(event), event.about in firsts][log][event.place.row] = event
    for by_log in _both_ends(list(groups.values()), _QUOTA // 2):
        for log, row, copies, occurrences in _bursts({log: list(rows) for log, rows in by_log.items()}, logs):
            message = finished(by_log[log][row], log)
            message.copies, message.occurrences = copies, occurrences
            yield message


def _likeness(message: Message) -> Hashable:
    """Equal for the messages that are folded into one."""
    text = message.whole or message.place.line.text
    own: Hashable = None
    if isinstance(message, Exited):
        own = message.code
    elif isinstance(message, Notice):
        own = message.subject, message.severity, mask(text)
    elif isinstance(message, FailedCheck):
        own = message.check
    return type(message).__name__, own, templates([text.encode()[:40]])[0]


def _bursts(
    rows_by_log: Mapping[LogRows, list[int]], logs: Mapping[LogRows, Activity], *, careful: bool = True
) -> Iterator[tuple[LogRows, int, list[Place], int]]:
    """For each log, where a line's last burst starts, its copies, and how often the job printed it.

    Most alarms are warnings, printed thousands of times; for those, nearness alone makes a burst.
    """
    occurrences = sum(map(len, rows_by_log.values()))
    elsewhere = [Place(log, rows[-1]) for log, rows in rows_by_log.items()] if len(rows_by_log) > 1 else []
    for log in _both_ends(list(rows_by_log)):
        rows = rows_by_log[log]
        start = len(rows) - 1
        if not careful:
            start = bisect_left(rows, rows[-1] - _BURST_ROWS)
            while start and rows[start - 1] == rows[start] - 1:  # a kernel's assertion comes once from each thread
                start -= 1
        elif start and not is_framing(log.line(rows[-1]).text):
            while start and not logs[log].went_on_between(rows[start - 1], rows[start]):
                start -= 1
        burst = [Place(log, row) for row in (*rows[start:-1][:_MOST_COPIES], rows[-1])]
        yield log, rows[start], [each for each in elsewhere if each.log is not log] + burst, occurrences


def _unstated_exception(log: LogRows, found: Mapping[Place, Message]) -> list[Message]:
    """The end of the last traceback, if its exception has no alarm word in it or was cut off."""
    if not (last := python.last_traceback(log)):
        return []
    header, stated = last
    later = [each for each in found.values() if any(copy.log is log and copy.row > header for copy in each.copies[-1:])]
    if any(each.traceback for each in later):
        return []
    if stated is not None:
        return [message] if (log, stated) not in found and (message := message_at(log, stated, alarming=False)) else []
    if any(isinstance(each, Raised) for each in later):
        return []
    end = min(log.row_at(max(log.data.rfind(b'", line '), log.start(header))) + 1, len(log) - 1)
    raised, traceback = _CUT_OFF_RAISE.match(log.line(end).text), python.traceback_before(log, end)
    whole = raised[1] if raised else "Traceback (most recent call last):"
    return [finished(Raised(Place(log, end if raised else header), whole=whole, traceback=traceback), log)]


def _last_rows(log: LogRows, activity: Activity) -> Iterator[int]:
    """A log's last output counts whatever its wording, and so does a sign-off shortly before it."""
    last = np.arange(len(log) - 1, max(len(log) - 40, -1), -1)
    printed = zip(last.tolist(), cut_lines(log.data, log.text.ends, last), strict=True)
    rows = [(row, raw) for row, raw in printed if len(raw.strip()) > 3]
    yield from (row for row, _ in rows[:_LAST_ROWS])
    yield from activity.ordinary[-_LAST_ROWS:]
    yield from islice((row for row, raw in rows[_LAST_ROWS:] if _SIGN_OFF.search(raw[:200].lower())), 2)


def _rows_before_launcher(log: LogRows, events: Sequence[Event]) -> Iterator[int]:
    """So does a process's last output before its launcher steps in: `sys.exit("reason")` prints no alarm."""
    reports = [event for event in events if isinstance(event, Exited | TornDown)]
    if not reports:
        return
    first = reports[-1].place.row
    for report in reversed(reports):
        if first - report.place.row > _QUOTA:
            break
        first = report.place.row
    yield from [row for row in range(first - 1, max(first - 8, -1), -1) if len(log.raw(row).strip()) > 3][:2]
    failed = next((each.process for each in reports if isinstance(each, Exited) and each.place.row >= first), None)
    if failed and failed.rank is not None and log.line(max(first - 1, 0)).tag:
        own = (row for row in range(first - 1, max(first - _QUOTA, -1), -1) if log.process(row).rank == failed.rank)
        yield from [row for row in [next(own, None)] if row is not None]
