"""Quotes a log: without prefixes, control codes or secrets."""

from firstfault.chunk.events import Event, Place
from firstfault.diagnosis import NearbyLine
from firstfault.normalise.lines import clean, parse_line
from firstfault.normalise.secrets import mask_secrets

_LONGEST_QUOTE = 1000
_LONGEST_ROW = 400
_CONTEXT_ROWS = (8, 72)  # kept from the start and from the end of a long traceback
_NEARBY_ROWS = 12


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
    masked = mask_secrets("\n".join(filter(str.strip, rows)))
    return "\n".join(
        row if len(row) <= _LONGEST_QUOTE else row[: _LONGEST_QUOTE - 1] + "…" for row in masked.split("\n")
    )


def nearby(place: Place) -> list[NearbyLine]:
    sheet, row = place
    rows = range(max(row - 2 * _NEARBY_ROWS, 0), min(row + 2 * _NEARBY_ROWS, len(sheet)))
    printed = [each for each in rows if sheet.ends[each] > sheet.start(each)]
    shown = [each for each in printed if each < row][-_NEARBY_ROWS:] + [each for each in printed if each >= row][
        : _NEARBY_ROWS + 1
    ]
    texts = (clean(sheet.raw(each)[: 4 * _LONGEST_ROW].decode(errors="replace")) for each in shown)
    return [
        NearbyLine(sheet.line_number(each), quote(text, _LONGEST_ROW)) for each, text in zip(shown, texts, strict=True)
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
