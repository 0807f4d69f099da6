"""Puts a story into a sentence, and a label into an action that a script may take."""

import re
import signal
from collections.abc import Sequence

from firstfault.cause.story import Story
from firstfault.diagnosis import Action, Ended
from firstfault.taxonomy import Label, Taxonomy

_SURE_ENOUGH: dict[Action, float] = {"retry": 0.85, "replace_node": 0.85, "fix": 0.5}
_NO_HOST = (None, "localhost", "127.0.0.1")
_SHELL_SIGNAL_BASE = 128


def action_for(label: Label, confidence: float, host: str | None) -> Action:
    unsure = confidence < _SURE_ENOUGH.get(label.action, 0.0)
    return "investigate" if unsure or (label.action == "replace_node" and host in _NO_HOST) else label.action


def describe_exit(status: int) -> str:
    """An exit status as a launcher would print it, for the model to read like any other line."""
    number = -status if status < 0 else status - _SHELL_SIGNAL_BASE
    if number in {int(known) for known in signal.Signals}:
        return f"Signal {number} ({signal.Signals(number).name}) received by the process"
    return f"Process failed with exit code {status}"


def summary_of_no_failure(ended: Ended) -> str:
    if ended == "finished":
        return "The job finished, and its log shows no failure."
    return "The log shows no failure, and no end either: the job may be running, hung or killed."


def summary_of_failure(label: Label, story: Story, taxonomy: Taxonomy) -> str:
    rank = story.cause.rank if story.cause else None
    if rank is None or label.role == "outside":
        clauses = [f"The job {label.phrase}"]
    elif story.other_ranks:
        clauses = [f"Rank {rank} and {story.other_ranks:,} more {_plural(label.phrase)}"]
    else:
        clauses = [f"Rank {rank} {label.phrase}"]
    if echo := max(story.echoes, key=lambda each: len(each.ranks), default=None):
        phrase = taxonomy[echo.label].phrase
        if len(echo.ranks) == 1:
            clauses.append(f"then rank {echo.ranks[0]} {phrase}")
        elif echo.ranks:
            clauses.append(f"then {len(echo.ranks):,} other ranks {_plural(phrase)}")
    if story.suspects:
        clauses.append(f"look at {_listed([suspect.rank for suspect in story.suspects])}")
    return "; ".join(clauses) + "."


def _plural(phrase: str) -> str:
    return re.sub(r"^was ", "were ", phrase).replace(" its ", " their ")


def _listed(ranks: Sequence[int]) -> str:
    return f"rank{'s' * (len(ranks) != 1)} {', '.join(map(str, ranks))}"
