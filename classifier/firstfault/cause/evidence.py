"""Quotes what a job printed at its first fault."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice, pairwise

from firstfault.diagnosis import NearbyLine
from firstfault.normalise.quote import quote_rows
from firstfault.timeline.events import Message, Raised, Reported, SourceFrame
from firstfault.timeline.places import Place

_LONGEST_ROW = 400
_CONTEXT_ROWS = (8, 72)  # kept from the start and from the end of a long traceback
_AROUND = 3
_DETAIL_ROWS = 8
_ROWS_BEFORE = 10


def context(message: Message) -> str:
    """The whole traceback, or else the rows around the message."""
    log, row = message.place
    if message.traceback:
        before, after = message.traceback.printed(), []
    else:
        before = _unprefixed(message.place, range(max(row - _AROUND, 0), row))
        after = _unprefixed(message.place, range(row + 1, min(row + _AROUND + 1, len(log))))
    head, tail = _CONTEXT_ROWS
    if len(before) > head + tail:
        before = [*before[:head], f"  [{len(before) - head - tail} rows left out]", *before[-tail:]]
    # A bare exception's message has the line of code added, which the traceback already shows.
    is_spread = (
        message.traceback and message.whole.startswith(message.text[:8]) and ":" in message.whole.partition("\n")[0]
    )
    stated = (
        message.whole.split("\n")
        if is_spread or (message.traceback and "\n" + message.text in message.whole)
        else [message.text]
    )
    return "\n".join(quote_rows([row for row in (*before, *stated, *after) if row.strip()]))


def nearby(place: Place) -> Callable[[], list[NearbyLine]]:
    """Few callers want these, so they are cleaned on demand."""
    return partial(_nearby, place.log.surroundings(place.row))  # unlike a closure, it can be pickled


def _nearby(read: Callable[[], list[tuple[int, str]]]) -> list[NearbyLine]:
    numbers, texts = zip(*read(), strict=True)
    return list(map(NearbyLine, numbers, quote_rows(texts, _LONGEST_ROW)))


def with_details(message: Message, others: Sequence[Message]) -> str:
    """The message, and the rows that its writer printed straight after an exception."""
    log, row = message.place
    rows = [message.whole if message.whole.startswith(message.text) and ":" in message.text else message.text]
    if message.traceback:
        next_report = min(
            (
                each.traceback.first_row
                for each in others
                if each.traceback and each.place.log is log and each.place.row > row
            ),
            default=len(log),
        )
        lines = _own_lines(message.place, range(row + 1, min(row + 2 * _DETAIL_ROWS, next_report)))
        for text in islice(lines, _DETAIL_ROWS):
            if not text.strip("`"):
                break
            rows += [text] if text not in rows[0] else []
    return "\n".join(quote_rows(rows, 2000))


def rows_before(message: Message) -> list[str]:
    start = message.traceback.first_row if message.traceback else message.place.row
    return quote_rows(_unprefixed(message.place, range(max(start - _ROWS_BEFORE, 0), start)), _LONGEST_ROW)


def raised_with(message: Message, others: Sequence[Message]) -> Message:
    """For a logged line or a row of detail, the exception that its writer printed right beside it."""
    if message.traceback or not isinstance(message, Reported | Raised):
        return message
    log, row = message.place
    for each in others:
        if each.traceback and isinstance(each, Raised) and each.place.log is log:
            beside = each.traceback.first_row - _AROUND <= row <= each.place.row + _DETAIL_ROWS
            if beside and message.place.line.tag in (None, each.place.line.tag):
                return each
    return message


def chain_of(message: Message, others: Sequence[Message]) -> list[Message]:
    """The exceptions that led to it, itself, and those that it led to."""
    tag = message.place.line.tag
    raised = [
        each for each in others if each.traceback and each.place.log is message.place.log and each.place.line.tag == tag
    ]
    if message not in raised:
        return [message]
    first = last = raised.index(message)
    while first and (traceback := raised[first].traceback) and traceback.follows_another:
        first -= 1
    while last + 1 < len(raised) and (traceback := raised[last + 1].traceback) and traceback.follows_another:
        last += 1
    return raised[first : last + 1]


def frames_of(message: Message, chain: Sequence[Message]) -> list[SourceFrame]:
    """Outermost first. A later exception of the chain was raised further out, unless it is a worker's own."""
    position = chain.index(message)
    frames = message.traceback.frames() if message.traceback else []
    for earlier, later in pairwise(chain):
        relays = is_relay(earlier.text)
        if not (earlier.traceback and later.traceback):
            continue
        if relays and later is message:
            frames = earlier.traceback.frames() + frames
        elif chain.index(earlier) >= position:
            frames = frames + later.traceback.frames() if relays else later.traceback.frames()[:-1] + frames
    return frames


def chain_and_frames(message: Message, others: Sequence[Message]) -> tuple[list[Message], list[SourceFrame]]:
    """Of the exception that a message is, or stands beside."""
    raised = raised_with(message, others)
    chain = chain_of(raised, others)
    return chain, frames_of(raised, chain)


def is_relay(text: str) -> bool:
    """Whether it only passes on a worker's exception, as "Caught KeyError in DataLoader worker process 0." does."""
    return "Caught " in text


def _unprefixed(place: Place, rows: Iterable[int]) -> list[str]:
    return [" " * line.indent + line.text for line in map(place.log.line, rows)]


def _own_lines(place: Place, rows: Iterable[int]) -> Iterable[str]:
    return (line.text for line in map(place.log.line, rows) if line.tag in (None, place.line.tag))
