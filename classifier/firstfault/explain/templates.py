"""Fills the lines of a problem: "[condition] Text with a {slot} and `code with a {slot}`"."""

import re
import shlex
from collections.abc import Iterable, Iterator

from firstfault.explain.slots import Slots

CONDITION = re.compile(r"\[([!\w| ]+)\] ")  # "[loading !vllm] ", "[vllm|sglang] "
SLOT = re.compile(r"\{(\w+)(?:\|([^{}]*))?\}")  # "{module}", "{owner|the value}"
_CLAUSE = re.compile(r"\{\{((?:[^{}]|\{\w+\})*)\}\}")  # "{{ ({a} against {b})}}"
_OWN_TEXT = ("how_to_get", "change")  # from modules.toml, not from a log


def holds(condition: str, slots: Slots) -> bool:
    """Each term must hold: `a` if that slot has a value, `!a` if it has none, `a|b` if either has."""
    return all(any(map(slots.get, term.lstrip("!").split("|"))) != (term[0] == "!") for term in condition.split())


def filled(lines: Iterable[str], slots: Slots) -> Iterator[str]:
    """The lines whose condition holds and whose slots are all known, but for those with a default or in a clause."""
    for line in lines:
        condition = CONDITION.match(line)
        if condition and not holds(condition[1], slots):
            continue
        text = line[condition.end() :] if condition else line
        if "{{" in text:
            text = _CLAUSE.sub(lambda clause: clause[1] if _known(clause[1], slots) else "", text)
        if _known(text, slots):
            parts = enumerate(text.split("`"))
            yield "`".join(
                [_fill(part, slots, bool(position % 2)) if "{" in part else part for position, part in parts]
            )


def _known(text: str, slots: Slots) -> bool:
    return all(slot[2] is not None or slots.get(slot[1]) is not None for slot in SLOT.finditer(text))


def _fill(part: str, slots: Slots, in_code: bool) -> str:
    def value(slot: re.Match[str]) -> str:
        text = slots.get(slot[1]) or slot[2] or ""
        if slot[1] in _OWN_TEXT:
            return text
        # People paste code into a shell, so a log's text must stay one word there, and must not end the span.
        text = " ".join(text.replace("`", "'").splitlines())
        return shlex.quote(text) if in_code and not text.isidentifier() else text

    return SLOT.sub(value, part)
