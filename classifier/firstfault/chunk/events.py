"""Turns a job's alarming rows into events, with their repeats folded."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from firstfault.chunk.sheet import Sheet
from firstfault.chunk.tracebacks import EXCEPTION, HEADER, Traceback, frame_in, message_row, rows_after, traceback_before
from firstfault.normalise.lines import Line, parse_line
from firstfault.normalise.mask import mask
from firstfault.read.scan import grave, most_telling, templates

_QUOTA = 100
_BURST_ROWS = 48
_FILES_PER_ALARM = 4
_LAST_ROWS = 3

# What a report prints around its message.
_SCAFFOLDING = re.compile(
    r"frame #\d|Exception raised from|During handling of|The above exception|(?:Original )?Traceback \(most"
    r"|(?:raise|except|assert|return|if|def|import|from|class|with|self\.\w+)[ (.]|error_file *:|[\W\d_]*$"
    r"|Root Cause \(first|\S+ FAILED$|traceback +: To enable|Failures:$|<NO_OTHER|Last error:$"
    r"|Exception in thread \S+(?: \(\w+\))?:$|Exception ignored in|--- Logging error"
)
_INTRODUCES_DETAIL = re.compile(r"(?:[:=]|failed\.?|Error\(s\).*)$")  # "Error(s) in loading state_dict for Net:"
_DEFERS = re.compile(r"^[\w.]+:$|following error.{0,40}:$")  # "RuntimeError:", "... because of the following error:"
_EMBEDDED_EXCEPTION = re.compile(r"(?:\b[a-z_]\w*\.)*\b[A-Z]\w*(?:Error|Exception|Interrupt)(?:: |$)")
_EXCEPTION_WORD = re.compile(r"Error|Exception|Interrupt")  # spares most lines the slow search above
_NCCL_CLASS = re.compile(r"nccl\w+(?:Error|Usage|Argument): ")
_NCCL_REACH = 6000
_SIGN_OFF = re.compile(rb"finish|complet|done|success|runtime|total.{0,12}time", re.IGNORECASE)


class Place(NamedTuple):
    sheet: Sheet
    row: int

    @property
    def line(self) -> Line:
        return self.sheet.line(self.row)


@dataclass(eq=False, slots=True)
class Event:
    sheet: Sheet
    row: int
    line: Line
    message: str
    """The line's text, with the rows that complete it."""
    masked: str
    traceback: Traceback | None
    copies: list[Place]
    """Where the same line was printed at about the same point of the job, this row included."""
    occurrences: int
    """How often the job printed it in all. Zero for a row that is here only because it ends a log."""


def chunk(sheets: Sequence[Sheet]) -> list[Event]:
    """The job's events, in the order of their files and rows."""
    keys = [templates(sheet.alarm_texts) for sheet in sheets]
    samples: dict[bytes, bytes] = {}
    for sheet, own in zip(sheets, keys, strict=True):
        samples.update(zip(own, sheet.alarm_texts, strict=True))
    distinct, texts = list(samples), list(samples.values())
    wanted = [position for position in most_telling(texts, _QUOTA) if not _is_frame(texts[position])]
    groups: dict[bytes, dict[Sheet, list[int]]] = {distinct[position]: defaultdict(list) for position in wanted}
    for sheet, own in zip(sheets, keys, strict=True):
        for key, row in zip(own, sheet.alarms.tolist(), strict=True):
            if key in groups:
                groups[key][sheet].append(row)
    gravest = set(grave([texts[position] for position in wanted]))
    events: dict[Place, Event] = {}
    for position, rows_by_sheet in enumerate(groups.values()):
        for event in _fold(rows_by_sheet, careful=position in gravest):
            place = Place(event.sheet, event.row)
            # A row that completes an earlier one's message is already that event's.
            if place not in events or len(event.message) > len(events[place].message):
                events[place] = event
    for sheet in _ends_of(sheets):
        for row in (*_unstated_exceptions(sheet, events), *_last_rows(sheet)):
            if (sheet, row) not in events and (event := _event(sheet, row, [Place(sheet, row)], 0)):
                events[Place(sheet, row)] = event
    order = {sheet: position for position, sheet in enumerate(sheets)}
    return sorted(events.values(), key=lambda event: (order[event.sheet], event.row))


def event_at(place: Place) -> Event | None:
    """Nothing, where the row is only a frame or a line of code."""
    return _event(place.sheet, place.row, [place], 1)


def _ends_of(sheets: Sequence[Sheet]) -> Sequence[Sheet]:
    return sheets if len(sheets) <= 2 * _FILES_PER_ALARM else [*sheets[:_FILES_PER_ALARM], *sheets[-_FILES_PER_ALARM:]]


def _is_frame(raw: bytes) -> bool:
    return bool(frame_in(raw)) and b"Error:" not in raw


def _fold(rows_by_sheet: dict[Sheet, list[int]], *, careful: bool) -> Iterator[Event]:
    """One event where the line's last burst starts, and one where it was first raised, if the job went on between.

    Most alarms are warnings, printed thousands of times; for those, nearness alone makes a burst.
    """
    occurrences = sum(map(len, rows_by_sheet.values()))
    elsewhere = [Place(sheet, rows[-1]) for sheet, rows in rows_by_sheet.items()] if len(rows_by_sheet) > 1 else []
    for sheet in _ends_of(list(rows_by_sheet)):
        rows = rows_by_sheet[sheet]
        start = len(rows) - 1
        if careful and _SCAFFOLDING.match(sheet.line(rows[-1]).text):
            continue
        if careful:
            while start and not sheet.went_on_between(rows[start - 1], rows[start]):
                start -= 1
        else:
            start = bisect_left(rows, rows[-1] - _BURST_ROWS)
        copies = [Place(sheet, row) for row in rows[start:]] + [each for each in elsewhere if each.sheet is not sheet]
        if not (event := _event(sheet, rows[start], copies, occurrences)):
            continue
        yield event
        if start and event.traceback and (first := _event(sheet, rows[0], [Place(sheet, rows[0])], occurrences)):
            yield first


def _event(sheet: Sheet, row: int, copies: list[Place], occurrences: int) -> Event | None:
    line = sheet.line(row)
    if _SCAFFOLDING.match(line.text) or _is_frame(sheet.raw(row)):
        return None
    named = EXCEPTION.match(line.text)
    embedded = None if named else _EXCEPTION_WORD.search(line.text, 0, 300) and _EMBEDDED_EXCEPTION.search(line.text, 0, 300)
    oddly_named = not occurrences and re.match(r"[A-Z]\w+(?:: |$)", line.text)
    traceback = traceback_before(sheet, row) if named or embedded or oddly_named else None
    if not named and _is_code(sheet, row):
        return None
    if embedded and traceback:  # behind a prefix of an unknown form, or another writer's unfinished line
        line = replace(line, text=line.text[embedded.start() :])
    detail = _detail(sheet, row, line.text, traceback)
    message = "\n".join([line.text, *detail])
    if _names_nccl_error(line.text) and (reason := _nccl_reason(sheet, row)) is not None:
        row, line = reason, replace(line, text=sheet.line(reason).text)
        message = f"{message}\n{line.text}"
    elif detail and _DEFERS.search(line.text):  # the message proper starts on a row of its own
        stated = (later for later in range(row + 1, min(row + 5, len(sheet))) if sheet.line(later).text == detail[0])
        row, line = next(stated, row), replace(line, text=f"{line.text} {' '.join(detail)}")
    return Event(sheet, row, line, message, mask(message), traceback, copies, occurrences)


def _is_code(sheet: Sheet, row: int) -> bool:
    if sheet.line(row).indent < 2 or not row:
        return False
    previous = sheet.raw(row - 1) or sheet.raw(max(row - 2, 0))
    return bool(frame_in(previous)) or b"Warning: " in previous


def _detail(sheet: Sheet, row: int, text: str, traceback: Traceback | None) -> list[str]:
    """The further rows without which a message says too little."""
    if traceback and re.fullmatch(r"[\w.]+", text):
        return [] if text.endswith("Interrupt") else [traceback.source]
    if EXCEPTION.match(text) and _INTRODUCES_DETAIL.search(text[-200:]):
        following = [parse_line(raw).text for raw in rows_after(sheet, row, 1200)[:4]]
        stated = [detail for detail in following if detail][:2]
        return stated if stated and not _SCAFFOLDING.match(stated[0]) else []
    return []


def _names_nccl_error(text: str) -> bool:
    return "NCCL error" in text or bool(_NCCL_CLASS.match(text))


def _nccl_reason(sheet: Sheet, row: int) -> int | None:
    """NCCL's errors name only a class. The reason is under "Last error:", or else in its latest warning."""
    start, end = sheet.start(row), int(sheet.ends[row])
    if (heading := sheet.data.find(b"Last error:", end, end + _NCCL_REACH // 4)) >= 0:
        first = sheet.row_at(heading) + 1
        for later in range(first, min(first + 8, len(sheet))):
            if sheet.line(later).tag == sheet.line(first - 1).tag and (raw := sheet.raw(later)):
                if not _SCAFFOLDING.match(sheet.line(later).text) and not frame_in(raw):
                    return later
                break
    warning = sheet.data.rfind(b"NCCL WARN", max(start - _NCCL_REACH, 0), start)
    return sheet.row_at(warning) if warning >= 0 and "remote process" not in sheet.line(row).text else None


def _unstated_exceptions(sheet: Sheet, events: dict[Place, Event]) -> Iterator[int]:
    """The end of the last traceback, if its exception has no alarm word in it."""
    header = sheet.data.rfind(HEADER)
    if header < 0:
        return
    row = sheet.row_at(header)
    if any(event.traceback and event.sheet is sheet and event.row > row for event in events.values()):
        return
    if (stated := message_row(sheet, row, len(sheet))) is not None:
        yield stated
    elif not any(
        event.sheet is sheet and event.row > row and EXCEPTION.match(event.line.text) for event in events.values()
    ):
        # A traceback cut off before its message still shows that something was raised.
        line = sheet.line(row)
        events[Place(sheet, row)] = Event(
            sheet, row, line, line.text, "Traceback (most recent call last):", None, [Place(sheet, row)], 1
        )


def _last_rows(sheet: Sheet) -> Iterator[int]:
    """A log's last words count whatever their wording, and so does a sign-off shortly before them."""
    tail = range(len(sheet) - 1, max(len(sheet) - 40, -1), -1)
    rows = [row for row in tail if len(sheet.raw(row).strip()) > 3]
    yield from rows[:_LAST_ROWS]
    yield from [row for row in rows[_LAST_ROWS:] if _SIGN_OFF.search(sheet.raw(row), 0, 200)][:2]
