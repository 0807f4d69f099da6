"""Takes off the carriers that work line by line, outermost first."""

import re

from firstfault.normalise.carriers.numbered import Lines
from firstfault.normalise.carriers.prefix import in_printed_order, without_prefix
from firstfault.normalise.carriers.record_lines import unpack_records
from firstfault.normalise.colours import ESCAPE, SPELLED_COLOUR
from firstfault.normalise.restore import OWN_DIAGNOSIS_START, without_own_diagnosis
from firstfault.read.scanner import Signs

_OF_RECORDS = {b'\n{"', b'\n{ "', b"msg=", b"message=", b' log="', b' line="'}
_OF_COLOURS = {b"[0m", b"[39m"}
_CRLF = b"\r\n"
_BARE_FRAME = b'\n  File "'  # no prefix leaves one
_SIGNS = Signs(*_OF_RECORDS, *_OF_COLOURS, _CRLF, _BARE_FRAME, OWN_DIAGNOSIS_START)
_MOST_LAYERS = 3


def peeled(lines: Lines) -> Lines:
    """An export may hold a runtime's lines, which hold a logger's records."""
    lines, signs = _plain(lines)
    may_have_prefix = True
    for _ in range(_MOST_LAYERS):
        inner = unpack_records(lines) if signs & _OF_RECORDS or lines.data.startswith(b"{") else lines
        if inner is lines and may_have_prefix:
            inner = lines if _BARE_FRAME in signs else without_prefix(lines)
            inner, may_have_prefix = in_printed_order(lines) if inner is lines else inner, False
        if inner is lines:
            break
        lines, signs = _plain(inner)
    return lines._replace(data=without_own_diagnosis(lines.data)) if OWN_DIAGNOSIS_START in signs else lines


def _plain(lines: Lines) -> tuple[Lines, set[bytes]]:
    """Without colours, and with one kind of line end."""
    data = re.sub(ESCAPE.encode(), b"", lines.data) if b"\x1b" in lines.data else lines.data
    if (signs := _SIGNS.found_in(data)) & _OF_COLOURS:
        signs = _SIGNS.found_in(data := re.sub(SPELLED_COLOUR.encode(), b"", data))
    if _CRLF in signs:
        data = data.replace(_CRLF, b"\n")
    return lines if data is lines.data else lines._replace(data=data), signs
