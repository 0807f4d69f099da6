"""Reads a traceback: where the job's own code was, what it called, and where the error was raised."""

import re
from collections.abc import Sequence

from firstfault.diagnosis import Frame
from firstfault.explain.sentence import place
from firstfault.frames import is_own_code, library_of
from firstfault.phrases import shortened

SLOTS = (
    *("place", "at", "line", "source", "caller", "entry", "calls_layer", "direct"),
    *("library", "innermost", "origin", "deep", "raising_source", "assertion"),
)

_LONGEST_SOURCE = 120
_CALLS_OF_A_LAYER = ("_wrapped_call_impl", "_call_impl", "__call__", "error_handler")
# An error in one of these is its caller's.
_PASS_ON = (
    *("__getattr__", "__getattribute__", "__getitem__"),
    *("_wrapped_call_impl", "_call_impl", "decorate_context", "decorate_autocast"),
)
_WRAPPER = re.compile(r"^_|wrap|inner|decorat|handler|^new_|^fn$|^func$")  # "wrapper", "decorate_context"
_ASSERT = re.compile(r"""assert (.+?)(?:, *(?:f?["'(\\]).*)?$""")  # "assert x.ndim == 4, 'no batch'"


def facts(frames: Sequence[Frame], code: Sequence[str]) -> dict[str, str]:
    """Frames are outermost first, and `code` has each one's line of source, if it has any."""
    known = {"at": "", "line": "the failing line", "origin": "the failing line"}
    if not frames:
        return known

    def source(position: int) -> str:
        return shortened(code[position].partition(" # ")[0].strip(), _LONGEST_SOURCE) if code else ""

    own = [position for position, frame in enumerate(frames) if is_own_code(frame.file)]
    last_own = own[-1] if own else -1
    deeper = [position for position in range(last_own + 1, len(frames)) if frames[position].function not in _PASS_ON]
    # Names deep in a library mean nothing to the user. Those in a model's forward pass are its inputs.
    raising = deeper[-1] if deeper and frames[deeper[-1]].function == "forward" else last_own
    known |= {"innermost": place(frames[-1]), "origin": place(frames[raising])}
    known["library"] = next(filter(None, (library_of(frames[position].file) for position in reversed(deeper))), "")
    if deeper and raising == last_own:
        known["deep"] = "yes"
    elif not source(raising).startswith("raise"):
        known["raising_source"] = source(raising)
    if (found := _ASSERT.match(source(-1))) and found[1].count("(") == found[1].count(")"):
        known["assertion"] = found[1]
    if own:
        here = place(frames[last_own])
        known |= {"place": here, "line": here, "at": f" at {here}", "source": source(last_own)}
        known |= {"origin": f"{known['origin']} (reached from {here})"} if raising > last_own else {}
        known |= {} if deeper else {"direct": "yes"}
        known |= _around(frames, own)
    return {name: value for name, value in known.items() if value or name == "at"}


def _around(frames: Sequence[Frame], own: Sequence[int]) -> dict[str, str]:
    """What called the job's innermost frame, and what that called."""
    callers = [frames[position] for position in own[:-1] if not frames[position].function.endswith("comp>")]
    called = "".join(frame.function for frame in frames[own[-1] + 1 : own[-1] + 2])
    return {
        "caller": place(callers[-1]) if callers else "",
        "entry": called if called.isidentifier() and not _WRAPPER.search(called) else "",
        "calls_layer": called if called in _CALLS_OF_A_LAYER else "",
    }
