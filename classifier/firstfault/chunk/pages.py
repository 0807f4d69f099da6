"""Tells what a person wrote on a page, such as an issue, from the output that they pasted into it."""

import re

from firstfault.chunk.events import Event
from firstfault.chunk.tracebacks import EXCEPTION

# "- it raises `ValueError` when ...", "## Error", "I get a segmentation fault"
_PROSE = re.compile(
    r"^(?:[-*•#]+ |\d+\. |\*\*)|`|\b(?:I|I'm|I've|[Ww]e|[Mm]y|our|[Ii]t's|seems|when I|encounters?"
    r"|[Hh]owever|[Tt]hanks)\b"
    r"|^(?:The|This|It|When|After|If|There|But|So|Under|With|In) (?:\S+ ){7}"
)
# "raise_on_error=True,", "fn route() -> Result<String, Error> {", "$ pip install apex"
_CODE = re.compile(r"[{;\\]$|^[\w.]+ ?= ?\S|^(?:\$ |pip3? |python3? |export |docker |git |sudo |//|#)|^[\w.]+\(.*[),]$")


def is_fenced(event: Event) -> bool:
    return bool(event.sheet.data.count(b"```", 0, int(event.sheet.ends[event.row]) - 3) % 2)


def is_written_by_hand(event: Event) -> bool:
    line = event.line
    if not event.sheet.is_page or event.traceback or line.time or line.tag or EXCEPTION.match(line.text):
        return False
    if event.row == 0 or not event.occurrences or _CODE.search(line.text):
        return True
    return not is_fenced(event) and bool(_PROSE.search(line.text))
