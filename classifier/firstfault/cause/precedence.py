"""The taxonomy's rules on which event accounts for which, as weights that the ranker takes as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstfault.cause.candidates import KINDS, Candidate
from firstfault.model.lexical import Floats
from firstfault.taxonomy import ECHO_ROLES

Relation = NDArray[np.bool_]

# `abort` is a SIGABRT, which is how C++ code ends after any error. `signal_exit` is a launcher's word that a signal
# ended the first process to fail. `silent_death` is either of those for a rank that said nothing, while others lost it.
PARTS = (*KINDS[2:], "abort", "signal_exit", "silent_death")

_ECHOES = dict.fromkeys((*ECHO_ROLES, "wrapper", "abort", "signal_exit"), 1.0)
_ACCOUNTS_FOR_LATER: dict[str, dict[str, float]] = {
    "silent_death": {**_ECHOES, "signal": 0.4, "signal_exit": 0.4, "silent_death": 0.4, "generic": 0.6},
    "fault": {**_ECHOES, "silent_death": 1, "fault": 0.5, "generic": 0.7, "outside": 0.8, "platform": 0.3},
    "platform": {**_ECHOES, "silent_death": 1, "fault": 0.7, "generic": 0.9, "outside": 0.8, "platform": 0.4},
    "generic": {**_ECHOES, "silent_death": 1, "fault": 0.3, "generic": 0.4, "outside": 0.8, "platform": 0.5},
    "outside": {**_ECHOES, "silent_death": 1, "fault": 0.7, "generic": 0.9, "outside": 0.4},
    "waiting": {**_ECHOES, "outside": 0.6, "waiting": 0.4, "generic": 0.3, "signal": 0.7, "signal_exit": 0.7},
    "deserted": {
        "wrapper": 1,
        "abort": 0.9,
        "stop": 0.8,
        "outside": 0.6,
        "waiting": 0.8,
        "deserted": 0.4,
        "generic": 0.3,
    },
    "signal": {**_ECHOES, "fault": 0.6, "silent_death": 0.4, "signal": 0.4, "signal_exit": 0.4, "generic": 0.6},
    "signal_exit": {**_ECHOES, "signal": 0.4, "signal_exit": 0.4, "generic": 0.6},
    "stop": {**_ECHOES, "silent_death": 0.6, "stop": 0.4, "signal_exit": 0.6, "generic": 0.8, "fault": 0.7},
    "abort": {"wrapper": 1, "waiting": 0.7, "deserted": 0.9, "stop": 1, "abort": 0.4},
}
# Output is buffered, and schedulers give their reason last.
_ACCOUNTS_FOR_EARLIER: dict[str, dict[str, float]] = {
    "silent_death": {"wrapper": 1, "waiting": 0.9, "deserted": 1},
    "fault": {**_ECHOES, "silent_death": 0.7, "waiting": 0.7, "stop": 0.4},
    "platform": {**_ECHOES, "silent_death": 1, "fault": 0.2},
    "generic": {"wrapper": 1, "waiting": 0.6, "deserted": 0.9, "abort": 0.5},
    "outside": {"wrapper": 0.7, "stop": 1, "signal": 0.7, "signal_exit": 0.7, "deserted": 0.4},
    "waiting": {"wrapper": 1, "abort": 0.7, "deserted": 0.2},
    "deserted": {"wrapper": 1, "abort": 0.3},
    "signal": {"wrapper": 1, "waiting": 0.3, "deserted": 0.8},
    "signal_exit": {"wrapper": 1, "waiting": 0.2, "deserted": 0.9},
    "stop": {"wrapper": 0.5},
    "abort": {"wrapper": 1},
}


def _matrix(rules: dict[str, dict[str, float]]) -> Floats:
    return np.array([[rules.get(other, {}).get(own, 0) for other in PARTS] for own in PARTS], dtype=np.float32)


_BY_EARLIER, _BY_LATER = _matrix(_ACCOUNTS_FOR_LATER), _matrix(_ACCOUNTS_FOR_EARLIER)


@dataclass(frozen=True)
class Pairs:
    """For each two events, how the one of the column stands to the one of the row."""

    same_file: Relation
    same_rank: Relation
    together: Relation
    """In the same episode."""
    earlier: Relation
    earlier_episode: Relation
    before: Relation
    after: Relation

    @classmethod
    def of(cls, candidates: Sequence[Candidate]) -> "Pairs":
        files = np.array([id(each.event.sheet) for each in candidates])
        lines = [each.event.line for each in candidates]
        # An unknown rank becomes NaN, which equals nothing.
        ranks = np.array([line.local_rank if line.rank is None else line.rank for line in lines], dtype=float)
        episodes = np.array([each.episode for each in candidates])
        same_file, together = files[:, None] == files, episodes[:, None] == episodes
        earlier = np.tri(len(candidates), k=-1, dtype=bool)
        # Little orders the files of a job, so what another file holds counts on both sides.
        before, after = together & (earlier | ~same_file), together & (earlier.T | ~same_file)
        return cls(same_file, ranks[:, None] == ranks, together, earlier, episodes[:, None] < episodes, before, after)


def most(among: Relation, values: Floats) -> Floats:
    greatest: Floats = (among * values).max(axis=1)
    return greatest


def _outlived(own: dict[str, Floats], pairs: Pairs) -> Floats:
    """How far an error looks handled, given that something else went wrong later."""
    later = pairs.together & pairs.earlier.T
    raised = (
        own["has_traceback"] * (own["fault"] + own["platform"]) * (1 - own["in_background"]) * (1 - own["warned_of"])
    )
    caught = own["has_traceback"] * (1 - own["uncaught"]) * (1 - own["leads_to_another"])
    ran_on = most(later & pairs.same_rank, own["deserted"] * own["has_traceback"]) * (1 - own["uncaught"])
    handled = np.maximum(own["warned_of"], ran_on) * most(later, raised)
    # A process that catches an exception may exit of it, but is not killed by it.
    killed = most(pairs.after, (own["signal"] + own["stop"]) * (1 - own["is_abort"]) * (own["in_summary"] >= 0))
    disproved = np.maximum.reduce(
        [ran_on, killed * (1 - own["platform"]), 0.7 * own["logged"] * most(later, raised * own["uncaught"])]
    )
    # A process that warns of a fault and then takes further steps has dealt with it.
    stepped = (
        (1 - own["is_exception"])
        * (own["progress_after"] >= 2)
        * (own["fault"] + own["platform"])
        * (1 - own["is_page"])
    )
    handled = np.maximum(handled, 0.8 * stepped * (own["severity"] == 2))
    outlived: Floats = np.maximum(handled, caught * (own["fault"] + own["generic"] + own["platform"]) * disproved)
    return outlived


def precedence(own: dict[str, Floats], form: Floats, pairs: Pairs) -> tuple[Floats, ...]:
    """For each event: how far others account for it, its claim to be first, how far that lags the best, whether
    other ranks waited for it in a later episode, and whether it looks handled.

    `own` holds the events' own features by name.
    """
    silent = own["is_silent_death"]
    aborts = own["is_abort"] * (1 - silent)
    signal_exits = own["is_signal_exit"] * (1 - aborts) * (1 - silent)
    parts = np.column_stack(
        [*(own[part] * (1 - aborts - signal_exits - silent) for part in PARTS[:-3]), aborts, signal_exits, silent]
    )
    shares = parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-6)
    # A line is weaker evidence than a traceback, but it has to count against a bare exit code.
    weight = np.minimum(form * 1.5, 1) * np.minimum(own["chance"] + 0.5 * own["is_exception"] + 0.3, 1)
    weight *= 1 - 0.35 * own["has_traceback"] * (1 - own["uncaught"])
    weight *= 1 - 0.7 * own["leads_to_another"] * own["generic"]  # a failed look-up, on the way to the real message
    outlived = _outlived(own, pairs)
    weight *= 1 - 0.85 * outlived
    others = (parts * weight[:, None]).T
    left_alone = own["waiting"] + own["deserted"]
    waiting, echo = weight * left_alone, np.minimum(left_alone + own["wrapper"] + aborts, 1)
    # One rank's lines are in their true order: what it raises after it timed out is a result of that.
    after = pairs.after & ~(pairs.same_rank & (left_alone > 0.5)[:, None])
    # Other ranks and nodes may run on, or flush their output, long after one has died.
    died = own["uncaught"] * (1 - own["in_background"]) * (own["fault"] + own["generic"] + own["platform"])
    died *= (own["restart_after"] < 0.5) & (own["warned_of"] == 0)
    accounted = np.maximum.reduce(
        [
            most(pairs.before, shares @ _BY_EARLIER @ others),
            most(after, shares @ _BY_LATER @ others),
            most(pairs.same_rank & pairs.together & pairs.earlier, waiting) * 0.9 * (1 - echo),
            most(pairs.earlier_episode, died * own["has_rank"]) * echo,
        ]
    )
    accounted = accounted.clip(0, 1)
    claim = weight * parts[:, 1:].sum(axis=1) * (1 - accounted)
    best = most(pairs.together, claim)
    # So may the launcher's word of that death, if nothing nearer explains it.
    reported = most(pairs.earlier_episode.T, own["is_exit"] * own["wrapper"] * (best < 0.3))
    reported *= most(pairs.together & pairs.earlier.T, own["is_exit"]) == 0
    awaited = died * np.maximum(own["has_rank"] * most(pairs.earlier_episode.T, waiting), reported)
    return (
        np.maximum(accounted, most(pairs.earlier_episode, awaited) * own["wrapper"]),
        claim,
        best - claim,
        awaited,
        outlived,
    )
