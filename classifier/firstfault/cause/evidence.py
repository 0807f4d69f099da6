"""Quotes a log: without prefixes, control codes or secrets."""

import re
from collections.abc import Callable
from functools import partial
from itertools import accumulate

from firstfault.chunk.events import Event, Place
from firstfault.diagnosis import NearbyLine
from firstfault.normalise.lines import parse_line, readable
from firstfault.normalise.secrets import MASK, mask_secrets

_LONGEST_QUOTE = 1000
_LONGEST_ROW = 400
_CONTEXT_ROWS = (8, 72)  # kept from the start and from the end of a long traceback
_NEARBY_ROWS = 12
_SHORTEST_KEY_ROW = 60
_BASE64 = re.compile(r"[A-Za-z\d+/]{2,76}={0,2}")


def quote(text: str, longest: int = _LONGEST_QUOTE) -> str:
    return _cut(mask_secrets(text), longest)


def _cut(text: str, longest: int) -> str:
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
    return "\n".join(_quote_rows([row for row in rows if row.strip()], _LONGEST_QUOTE))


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
    texts = _quote_rows([readable(rows[row][0]) for row in shown], _LONGEST_ROW)
    return [NearbyLine(number + newlines[row] - newlines[own], text) for row, text in zip(shown, texts, strict=True)]


def _quote_rows(rows: list[str], longest: int) -> list[str]:
    """A private key is a secret of many rows, and its last is too short to be known for one on its own."""
    whole = "\n".join(rows)
    near_key = "PRIVATE KEY" in whole
    shown = _cut if mask_secrets(whole) == whole else quote  # one search is quicker than one for each row

    def in_key(row: str) -> bool:
        if len(word := row.rpartition(" ")[2]) < _SHORTEST_KEY_ROW and not near_key:
            return False
        if not _BASE64.fullmatch(word) or parse_line(row.encode()).text != word:
            return False
        return mask_secrets(word) == MASK or (near_key and not word[1:].islower())

    return [MASK if in_key(row) else shown(row, longest) for row in rows]


def _unprefixed(raw: bytes) -> str:
    if raw.startswith(b"  ") and raw.isascii() and b"\x1b" not in raw:
        return readable(raw)  # most rows of most tracebacks: nothing to lift
    line = parse_line(raw)
    return " " * line.indent + line.text
