"""The summary: who failed, how, where in the job's own code, and what the message says."""

import re

from firstfault.diagnosis import Frame
from firstfault.explain.failure import Failure
from firstfault.explain.gist import gist
from firstfault.frames import own_frame
from firstfault.taxonomy import UNKNOWN

_FULL_STOPS = (".", "?", "…")


def summary(failure: Failure, predicate: str | None) -> str:
    """`predicate` completes "The job ...". Without one, the label's phrase is followed by the message."""
    predicate = predicate or _plain_predicate(failure)
    if failure.rank is None or failure.label.role == "outside":
        whole = f"The job {predicate}"
    elif failure.other_ranks:
        whole = f"Rank {failure.rank} and {failure.other_ranks:,} more {plural(predicate)}"
    else:
        whole = f"Rank {failure.rank} {predicate}"
    return whole if whole.endswith(_FULL_STOPS) else f"{whole.rstrip('!:;, ')}."


def plural(predicate: str) -> str:
    """Whatever follows a colon is quoted, and stays as it is."""
    own, colon, quoted = predicate.partition(": ")
    return (
        re.sub(r"^was ", "were ", own).replace(" its ", " their ").replace(" that it ", " that they ") + colon + quoted
    )


def place(frame: Frame) -> str:
    name = frame.file.rpartition("/")[2].rpartition("\\")[2]
    return f"{name}:{frame.line}"


def _plain_predicate(failure: Failure) -> str:
    phrase, frame = failure.label.phrase, own_frame(failure.frames)
    at = f" at {place(frame)}" if frame else ""
    if not failure.text:
        return f"{phrase} (exit status {failure.exit_status})" if failure.exit_status else phrase
    if failure.text.startswith("Traceback"):  # cut off before its message
        return f"{phrase}{at}"
    if failure.label.role != "generic" and failure.name != UNKNOWN:
        return f"{phrase}{at}: {gist(failure)}"
    if frame and frame.function.isidentifier():
        at = f" in {frame.function}, {place(frame)}"
    return f"failed{at}: {gist(failure)}"
