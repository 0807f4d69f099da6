"""Tells what a person wrote on a page, such as an issue, from the output that they pasted into it."""

import math
import re

_MARKDOWN = re.compile(rb"\n(?:#{2,4} [^\n#=]{3,80}$|```|<details>|\*\*[A-Z].{3,60}\*\*|- \[[ xX]\] )", re.MULTILINE)
# A title, a blank line, and someone's words.
_TITLE = re.compile(rb"[^\n]{8,200}\n\r?\n[A-Z<][^\n]{0,400}?\b(?:I|[Ww]e|my|[Hh]i|[Hh]ello)\b")
# "- it raises `ValueError` when ...", "## Error", "I get a segmentation fault"
_PROSE = (
    r"^(?:[-*•#]+ |\d+\. |\*\*)|`|\b(?:I|I'm|I've|[Ww]e|[Mm]y|our|[Ii]t's|seems|when I|encounters?"
    r"|[Hh]owever|[Tt]hanks)\b"
    r"|^(?:The|This|It|When|After|If|There|But|So|Under|With|In) (?:\S+ ){7}"
)
# "raise_on_error=True,", "fn route() -> Result<String, Error> {", "$ pip install apex"
_CODE = r"[{;\\]$|^[\w.]+ ?= ?\S|^(?:\$ |pip3? |python3? |export |docker |git |sudo |//|#)|^[\w.]+\(.*[),]$"
_WORD = re.compile(r"[a-z]{3,}")
_SAMPLE_BYTES = 2500


def is_page(data: bytes) -> bool:
    return bool(_MARKDOWN.search(b"\n" + data[:_SAMPLE_BYTES]) or _TITLE.match(data))


def is_fenced(data: bytes, row_end: int) -> bool:
    return bool(data.count(b"```", 0, max(row_end - 4, 0)) % 2)


def is_written_by_hand(text: str, *, fenced: bool) -> bool:
    return bool(re.search(_CODE, text) or (not fenced and re.search(_PROSE, text)))


def likeness_to_title(text: str, title: str) -> float:
    """By their words, from 0 to about 1. A title mostly names the error that the writer means."""
    own, named = (set(_WORD.findall(each.lower())) for each in (text, title))
    return len(own & named) / math.sqrt(len(own) * len(named) + 1)
