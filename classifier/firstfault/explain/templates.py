"""Fills the lines of a problem: "[condition] Text with a {slot} and `code with a {slot}`"."""

import re
import shlex
from collections.abc import Iterable, Iterator

from firstfault.explain.slots import Slots

CONDITION = re.compile(r"\[([!\w| ]+)\] ")  # "[loading !vllm] ", "[vllm|sglang] "
SLOT = re.compile(r"\{(\w+)(?:\|([^{}]*))?\}")  # "{module}", "{owner|the value}"


def holds(condition: str, slots: Slots) -> bool:
    """Each term must hold: `a` if that slot has a value, `!a` if it has none, `a|b` if either has."""
    return all(
        any(slots[name] for name in term.lstrip("!").split("|")) != term.startswith("!") for term in condition.split()
    )


def applying(lines: Iterable[str], slots: Slots) -> Iterator[str]:
    """The lines whose condition holds, without it."""
    for line in lines:
        if not (condition := CONDITION.match(line)):
            yield line
        elif holds(condition[1], slots):
            yield line[condition.end() :]


def filled(lines: Iterable[str], slots: Slots) -> Iterator[str]:
    """The lines whose condition holds and whose slots are all known, or have a default."""
    for line in applying(lines, slots):
        if all(slot[2] is not None or slots[slot[1]] is not None for slot in SLOT.finditer(line)):
            yield "`".join(_fill(part, slots, bool(position % 2)) for position, part in enumerate(line.split("`")))


def _fill(part: str, slots: Slots, in_code: bool) -> str:
    def value(slot: re.Match[str]) -> str:
        # People paste code into a shell, so a log's text must stay one word there, and must not end the span.
        text = " ".join((slots[slot[1]] or slot[2] or "").replace("`", "'").splitlines())
        return shlex.quote(text) if in_code else text

    return SLOT.sub(value, part)
