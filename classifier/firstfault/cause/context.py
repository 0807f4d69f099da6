"""Describes where a message was raised. A JSONDecodeError means one thing in a DataLoader, and another in a client."""

import re
from collections.abc import Sequence

from firstfault.cause.evidence import chain_and_frames
from firstfault.frames import is_own_code, library_of
from firstfault.timeline.events import Message

_WORD = re.compile(r"[a-z]{3,}")  # "json" and "loads" in "json.loads(row)"


def context_of(message: Message, others: Sequence[Message]) -> set[str]:
    """The terms that the bundle's context head weighs. Paths of the job's own code are left out."""
    chain, sources = chain_and_frames(message, others)
    terms = {"job", "page"} if message.place.log.is_page else {"job"}
    if not sources:
        return terms | {"no traceback"}
    for frame, _ in sources:
        terms.add(f"function {frame.function}")
        if library := library_of(frame.file):
            *folders, file = frame.file.replace("\\", "/").split("/")
            terms |= {f"library {library}", f"folder {'/'.join(folders[-2:])}", f"file {file}"}
    innermost, code = sources[-1]
    raiser = "own code" if is_own_code(innermost.file) else "a library"
    terms |= {raiser, f"{raiser} raised {_class_of(message)}"}
    terms |= {f"chained with {_class_of(each)}" for each in chain if each is not message}
    return terms | {f"source {word}" for word in _WORD.findall(code[:200].lower())}


def _class_of(message: Message) -> str:
    return message.masked.partition(":")[0]
