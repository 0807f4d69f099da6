"""Decides whether a taught line is a job's first fault when another line, or none, was blamed."""

from collections.abc import Sequence

import numpy as np

from firstfault.cause.candidates import Candidate
from firstfault.cause.story import signed_off
from firstfault.chunk.events import Event
from firstfault.model.lexical import terms
from firstfault.taxonomy import ECHO_ROLES, NONE, WRAPPER
from firstfault.teaching.store import Example

_LEFT_ALONE = ("waiting", "deserted")
_ROWS_OF_LIFE = 50
_SAME_TERMS = 0.5


def signs_of_life(event: Event, blamed: Event | None, candidates: Sequence[Candidate], status: int | None) -> set[str]:
    """What shows that the job outlived an event, up to the blamed one if that comes later."""
    sheet = event.sheet
    row = max((place.row for place in event.copies if place.sheet is sheet), default=event.row)
    until = blamed.row if blamed and blamed.sheet is sheet and blamed.row > event.row else len(sheet)
    finished = signed_off([each for each in candidates if each.event is not event]) if status is None else status == 0
    progress = not sheet.is_page and sheet.went_on_between(row, until)
    signs = {
        "progress": progress,
        "output": progress or sheet.ordinary.searchsorted(until) - sheet.ordinary.searchsorted(row) > _ROWS_OF_LIFE,
        "sign-off": finished and not blamed,
    }
    return {sign for sign, shown in signs.items() if shown}


def overrules(example: Example, taught: Candidate, blamed: Candidate | None, signs: set[str], *, failed: bool) -> bool:
    """`signs` are the signs of life after the taught line; `failed` is what the exit status says."""
    if signs - set(example.despite):
        return False
    if not blamed:
        return failed or not example.raised or NONE in example.instead_of
    if any(_same_terms(blamed.event.masked, text) for text in example.instead_of):
        return True
    if taught.exit:
        return False
    if blamed.kind == WRAPPER or (blamed.kind in _LEFT_ALONE and taught.kind not in _LEFT_ALONE):
        return True
    # A new name makes an echo no less of one, and the model knows well enough which exception ends a job.
    if taught.kind in ECHO_ROLES or (example.raised and not example.instead_of):
        return False
    return taught.event.sheet is not blamed.event.sheet or taught.event.row < blamed.event.row


def _same_terms(one: str, other: str) -> bool:
    return len(np.intersect1d(terms(one), terms(other))) >= _SAME_TERMS * len(np.union1d(terms(one), terms(other)))
