"""Quotes a log: without prefixes, control codes or secrets."""

import re
from collections.abc import Callable
from functools import partial
from itertools import accumulate

from firstfault.chunk.events import Event, Place
from firstfault.diagnosis import NearbyLine
from firstfault.normalise.lines import clean, parse_line
from firstfault.normalise.secrets import MASK, mask_secrets

_LONGEST_QUOTE = 1000
_LONGEST_ROW = 400
_CONTEXT_ROWS = (8, 72)  # kept from the start and from the end of a long traceback
_NEARBY_ROWS = 12
_KEY_BODY = re.compile(r"(?:^|\s)(?=\S*[a-z])(?=\S*[A-Z])(?=\S*\d)[A-Za-z\d+/]{60,76}={0,2}$")  # a row of a private key


def quote(text: str, longest: int = _LONGEST_QUOTE) -> str:
    text = mask_secrets(text)
    return text if len(text) <= longest else text[: longest - 1] + "…"


def context(event: Event) -> str:
    """The whole traceback, or else the rows around the event."""
    sheet, row = event.sheet, event.row
    if event.traceback:
        before, after = event.traceback.rows, []
    else:
        before = [sheet.raw(earlier) for earlier in range(max(row - 3, 0), row)]
        after = [sheet.raw(later) for later in range(row + 1, min(row + 4, len(sheet)))]
    head, tail = _CONTEXT_ROWS
    if len(before) > head + tail:
        before = [*before[:head], b"  [%d rows left out]" % (len(before) - head - tail), *before[-tail:]]
    # A bare exception's message has the line of code added, which the traceback already shows.
    stated = (
        event.message.split("\n") if event.traceback and ":" in event.message.partition("\n")[0] else [event.line.text]
    )
    rows = [*map(_unprefixed, before), *stated, *map(_unprefixed, after)]
    masked = mask_secrets(
        "\n".join(
            MASK if len(row) < 100 and " " not in row and _KEY_BODY.search(row) else row for row in rows if row.strip()
        )
    )
    return "\n".join(
        row if len(row) <= _LONGEST_QUOTE else row[: _LONGEST_QUOTE - 1] + "…" for row in masked.split("\n")
    )


def nearby(place: Place) -> Callable[[], list[NearbyLine]]:
    """Few callers want these, so they are cleaned on demand, from a copy that lets the log go."""
    sheet, row = place
    first, end = max(row - 2 * _NEARBY_ROWS, 0), min(row + 2 * _NEARBY_ROWS, len(sheet))
    data = sheet.data[sheet.start(first) : sheet.start(end)]
    return partial(_nearby, data, row - first, sheet.line_number(row))


def _nearby(data: bytes, own: int, number: int) -> list[NearbyLine]:
    rows = re.findall(rb"([^\r\n]*)([\r\n])", data)
    newlines = [0, *accumulate(end == b"\n" for _, end in rows)]
    printed = [row for row, (text, _) in enumerate(rows) if text]
    shown = [row for row in printed if row < own][-_NEARBY_ROWS:] + [row for row in printed if row >= own][
        : _NEARBY_ROWS + 1
    ]
    texts = {row: clean(rows[row][0][: 4 * _LONGEST_ROW].decode(errors="replace")) for row in shown}
    texts |= {row: MASK for row, text in texts.items() if _KEY_BODY.search(text)}
    return [
        NearbyLine(number + newlines[row] - newlines[own], quote(text, _LONGEST_ROW)) for row, text in texts.items()
    ]


def _unprefixed(raw: bytes) -> str:
    if (
        raw.startswith(b"  ")
        and raw.isascii()
        and (text := raw.decode()).isprintable()
        and "m" not in text.partition("[")[2][:8]
    ):
        return text  # most rows of most tracebacks: nothing to lift or clean
    line = parse_line(raw)
    return " " * line.indent + line.text
