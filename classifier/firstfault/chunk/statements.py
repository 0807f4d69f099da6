"""Makes a message of a row: reads its traceback, and completes it where it is spread over several rows."""

import re
from functools import cache

from firstfault.chunk.pages import is_fenced, is_written_by_hand, likeness_to_title
from firstfault.chunk.rows import LogRows
from firstfault.dialects import dialects, python
from firstfault.dialects.base import GOES_ON
from firstfault.dialects.python import EXCEPTION
from firstfault.normalise.mask import mask
from firstfault.timeline.events import Message, Raised, Reported, Traceback
from firstfault.timeline.places import Place

_EMBEDDED_EXCEPTION = re.compile(r"(?:\b[a-z_]\w*\.)*\b[A-Z]\w*(?:Error|Exception|Interrupt)(?:: |$)")
_EXCEPTION_WORD = re.compile(r"Error|Exception|Interrupt")  # spares most lines the slow search above
_ODD_EXCEPTION = re.compile(r"[A-Z]\w+(?:: |$)")  # "Timeout: ..."
_BARE = re.compile(r"[\w.]+")  # "AssertionError"
_INTRODUCES_DETAIL = re.compile(r"(?:[:=]|failed\.?|Error\(s\).*)$")  # "Error(s) in loading state_dict for Net:"
_DEFERS = re.compile(r"^[\w.]+:$|following error.{0,40}:$")  # "RuntimeError:", "... because of the following error:"
_WRAP_SLACK = 20


@cache
def _framing() -> re.Pattern[str]:
    return re.compile("|".join([r"[\W\d_]*$", *(each for dialect in dialects() for each in dialect.framing.values())]))


def is_framing(text: str) -> bool:
    """Whether a report prints this around its message."""
    return bool(_framing().match(text))


def message_at(log: LogRows, row: int, *, alarming: bool = True) -> Message | None:
    """Nothing, where the row is only framing, a frame or a line of code."""
    text = log.line(row).text
    if is_framing(text) or python.is_frame(log.raw(row)):
        return None
    named = EXCEPTION.match(text)
    if not named and python.is_code(log, row):
        return None
    embedded = None if named else _EXCEPTION_WORD.search(text, 0, 300) and _EMBEDDED_EXCEPTION.search(text, 0, 300)
    could_be_raised = named or embedded or (not alarming and _ODD_EXCEPTION.match(text))
    traceback = python.traceback_before(log, row) if could_be_raised else None
    if embedded and traceback:  # behind a prefix of an unknown form, or another writer's unfinished line
        text = text[embedded.start() :]
    if traceback:
        _take_prefix_of_header(log, row, traceback)
    stated_at, text, whole = _statement(log, row, text, traceback)
    if stated_at != row and not log.line(stated_at).tag:
        line = log.line(row)
        log.amend(stated_at, process=line.process, time=line.time, severity=line.severity)
    kind = Raised if named or traceback else Reported
    return finished(kind(Place(log, stated_at), text=text, whole=whole, traceback=traceback), log)


def finished(message: Message, log: LogRows) -> Message:
    """Adds what a dialect leaves out."""
    row = message.place.row
    line = log.line(row)
    if not message.text:
        message.text = line.text
        if not message.traceback and EXCEPTION.match(line.text):
            message.traceback = python.traceback_before(log, row)
    message.whole = message.whole or message.text
    message.masked = mask(message.whole)
    message.copies = [message.place]
    following = log.raw(row + 1)[:300].decode(errors="replace") if row + 1 < len(log) else ""
    message.said_to_go_on = bool(GOES_ON.search(f"{message.text[:600]} {following}"))
    if log.is_page:
        message.in_fence = is_fenced(log.data, log.start(row + 1))
        pasted = message.traceback or line.time or line.tag or EXCEPTION.match(message.text)
        message.in_prose = not pasted and (row == 0 or is_written_by_hand(message.text, fenced=message.in_fence))
        message.in_title = likeness_to_title(message.masked, log.line(0).text[:300])
    return message


def _take_prefix_of_header(log: LogRows, row: int, traceback: Traceback) -> None:
    """A logger prefixes only the first row of what it prints."""
    line = log.line(row)
    if line.tag or line.time:
        return
    header = log.line(traceback.first_row)
    if traceback.logged_as and not header.severity and not traceback.follows_another and traceback.first_row:
        header = log.line(traceback.first_row - 1)
    if header.time or any(each is not None for each in header.process):
        log.amend(row, process=line.process.filled_from(header.process), time=header.time)


def _statement(log: LogRows, row: int, text: str, traceback: Traceback | None) -> tuple[int, str, str]:
    """The row that states the message, what to quote, and what the model reads."""
    if traceback and _BARE.fullmatch(text):
        return row, text, text if text.endswith("Interrupt") else f"{text}\n{traceback.source}"
    for find_reason in (each for dialect in dialects() for each in dialect.reasons):
        if (reason := find_reason(log, row, text)) is not None:
            return reason, log.line(reason).text, f"{text}\n{log.line(reason).text}"
    boxed = traceback and row and python.BOX_END in log.raw(row - 1)
    if boxed and len(text) > len(log.line(row - 1).text) - _WRAP_SLACK:
        text = " ".join([text, *_following(log, row)[:1]])  # Rich wraps the message at its box's width
    detail = _following(log, row) if EXCEPTION.match(text) and _INTRODUCES_DETAIL.search(text[-200:]) else []
    whole = "\n".join([text, *detail])
    if not detail or not _DEFERS.search(text):
        return row, text, whole
    stated = (later for later in range(row + 1, min(row + 5, len(log))) if log.line(later).text == detail[0])
    return next(stated, row), " ".join([text, *detail]), whole


def _following(log: LogRows, row: int) -> list[str]:
    texts = (log.parse(raw).text for raw in python.rows_after(log, row, 1200)[:4])
    stated = [text for text in texts if text][:2]
    return stated if stated and not is_framing(stated[0]) else []
