"""Turns a printed row into clean text, and into a `Line`."""

import re
from functools import lru_cache

from firstfault.normalise.colours import ESCAPE, SPELLED_COLOUR
from firstfault.normalise.prefixes import cut_in, split_prefix
from firstfault.normalise.secrets import mask_path, mask_secrets
from firstfault.timeline.process import Line

_LONGEST = 4000
_LONGEST_WITH_CODES = 32 << 10
_KEPT_END = 600
_MESSAGE_START = 400

_CONTROL_CODES = (
    rf"{ESCAPE}|{SPELLED_COLOUR}|[\x00-\x08\x0a-\x1f\x7f-\x9f\ufeff\ufffd\u2028\u2029\u202a-\u202e\u2066-\u2069]"
)
_REMNANT = re.compile(r"\[[\d;]*[mKA]")  # spares most lines the slow search above
# The end of " 34%|███▍ | 18/53 [29:22<56:48, 97.38s/it]", which the next message is printed right after.
_PROGRESS_BAR = re.compile(r"\[[\d:]{4,9}(?:<[\d:?]+)?, +[\d.?]+ ?(?:\w*/s|s/\w+)[^\]]{0,400}\](?:\[A)*(?=\s*\S)")
# The start of "torch.OutOfMemoryError: ...", searched for just before its "Error: ".
_EXCEPTION_START = re.compile(rb"(?:\[rank\d+\]: )?(?:[a-z_]\w{0,30}\.){0,8}[A-Z]\w{0,60}$")


def clean(text: str) -> str:
    """The text without colour and control codes, and with plain spaces for those that a web page leaves."""
    plain = text.isprintable() and "\ufffd" not in text and not _REMNANT.search(text)
    return text if plain else re.sub(_CONTROL_CODES, "", text).replace("\xa0", " ")


def shown_name(name: str) -> str:
    """A file's name without control codes or secrets, and with the bytes that are not UTF-8 spelled out."""
    return mask_path(clean(name.replace("\n", " ").encode(errors="backslashreplace").decode()))


def readable(raw: bytes) -> str:
    """A row as clean text. Of a very long one, its start and its end."""
    if len(raw) <= _LONGEST:
        return clean(raw.decode(errors="replace"))
    raw = raw[_buried_exception(raw) :]
    start = clean(raw[:_LONGEST_WITH_CODES].decode(errors="replace"))
    if len(start) <= _LONGEST and len(raw) <= _LONGEST_WITH_CODES:
        return start
    # Masked before the cut, which could part a secret from what gives it away.
    end = clean(raw[-_LONGEST_WITH_CODES:].decode(errors="replace"))
    start, end = mask_secrets(start[:_LONGEST]), mask_secrets(end[-2 * _KEPT_END :])
    return f"{start[: _LONGEST - _KEPT_END]} … {end[-_KEPT_END:]}"


def _buried_exception(raw: bytes) -> int:
    """Where an exception starts that was printed onto a long unfinished line, or 0. One within quotes is data."""
    word = raw.find(b"Error: ")
    if word < _MESSAGE_START or any(
        (raw.count(quote, 0, word) - raw.count(b"\\" + quote, 0, word)) % 2 for quote in (b"'", b'"')
    ):
        return 0
    found = _EXCEPTION_START.search(raw, word - 200, word + 1)
    return found.start() if found else 0


def parse_line(raw: bytes) -> Line:
    return _parsed(readable(raw).rstrip())


@lru_cache(maxsize=1024)  # a traceback's rows are read for its frames and again to be quoted
def _parsed(text: str) -> Line:
    line = split_prefix(text)
    bars = list(_PROGRESS_BAR.finditer(line.text)) if "/" in line.text else None
    cut = bars[-1].end() if bars else cut_in(line.text)
    return split_prefix(line.text[cut:]) if cut else line
