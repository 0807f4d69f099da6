"""Fills the lines of a problem: "[condition] Text with a {slot} and `code with a {slot}`"."""

import re
import shlex
from collections.abc import Iterable, Iterator

from firstfault.explain.slots import Slots

CONDITION = re.compile(r"\[([!\w| ]+)\] ")  # "[loading !vllm] ", "[vllm|sglang] "
SLOT = re.compile(r"\{(\w+)(?:\|([^{}]*))?\}")  # "{module}", "{owner|the value}"
_CLAUSE = re.compile(r"\{\{((?:[^{}]|\{\w+\})*)\}\}")  # "{{ ({a} against {b})}}"


def holds(condition: str, slots: Slots) -> bool:
    """Each term must hold: `a` if that slot has a value, `!a` if it has none, `a|b` if either has."""
    return all(
        any(slots[name] for name in term.lstrip("!").split("|")) != term.startswith("!") for term in condition.split()
    )


def _applying(lines: Iterable[str], slots: Slots) -> Iterator[str]:
    """The lines whose condition holds, without it."""
    for line in lines:
        if not (condition := CONDITION.match(line)):
            yield line
        elif holds(condition[1], slots):
            yield line[condition.end() :]


def filled(lines: Iterable[str], slots: Slots) -> Iterator[str]:
    """The lines whose condition holds and whose slots are all known, but for those with a default or in a clause."""
    for line in _applying(lines, slots):
        kept = _CLAUSE.sub(lambda clause: clause[1] if _known(clause[1], slots) else "", line)
        if _known(kept, slots):
            yield "`".join(_fill(part, slots, bool(position % 2)) for position, part in enumerate(kept.split("`")))


def _known(text: str, slots: Slots) -> bool:
    return all(slot[2] is not None or slots[slot[1]] is not None for slot in SLOT.finditer(text))


def _fill(part: str, slots: Slots, in_code: bool) -> str:
    def value(slot: re.Match[str]) -> str:
        # People paste code into a shell, so a log's text must stay one word there, and must not end the span.
        text = " ".join((slots[slot[1]] or slot[2] or "").replace("`", "'").splitlines())
        return shlex.quote(text) if in_code else text

    return SLOT.sub(value, part)
