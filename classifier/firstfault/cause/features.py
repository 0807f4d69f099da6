"""Describes each candidate by numbers, for the ranker: what it is, what followed it, and what stands around it."""

from collections.abc import Sequence

import numpy as np

from firstfault.cause.candidates import KINDS, Candidate
from firstfault.cause.precedence import Pairs, most, precedence
from firstfault.chunk.pages import is_fenced
from firstfault.chunk.sheet import MANY_ROWS
from firstfault.chunk.tracebacks import EXCEPTION
from firstfault.model.lexical import Floats

_OWN = (
    *("chance", "severity", "is_exception", "is_alarm", "words", "occurrences", "copies"),
    *("has_traceback", "uncaught", "in_background", "logged", "warned_of", "follows_another", "leads_to_another"),
    *("is_exit", "is_abort", "is_silent_death", "is_signal_exit", "in_summary", "is_first_to_exit", "has_rank"),
    *("rows_after", "progress_after", "ordinary_after", "episode", "restart_after", "has_excepthook"),
    *("is_page", "is_fenced", "is_title"),
)
_SIGNS = (*KINDS[2:], "exit", "death", "signal_exit", "uncaught_fault")
_RELATIVE = (
    *(f"{sign}_{side}" for side in ("before", "after") for sign in _SIGNS),
    *(
        "death_in_later_episode",
        "finished_after",
        "finished_before",
        "finished_elsewhere",
        "ordinary_until_next",
        "progress_until_next",
    ),
    *(
        "lived_to_wait",
        "survived_alike",
        "survived_others",
        "strength",
        "lead",
        "accounted_for",
        "claim",
        "claim_behind_best",
        "awaited_later",
        "outlived",
    ),
)
FEATURES = (*KINDS, *_OWN, *_RELATIVE)
_COLUMN = {name: column for column, name in enumerate(FEATURES)}

_GPUS_A_NODE = 8  # an exit line gives only the local rank


def describe(candidates: Sequence[Candidate]) -> Floats:
    first_out = _first_to_exit(candidates)
    complaining = _complaining(candidates)
    table = np.zeros((len(candidates), len(FEATURES)), dtype=np.float32)
    table[:, : len(KINDS)] = [candidate.kinds for candidate in candidates]
    table[:, len(KINDS) : -len(_RELATIVE)] = [
        _own(candidate, first_out, _is_silent_death(candidate, complaining)) for candidate in candidates
    ]
    table[:, -len(_RELATIVE) :] = _relative(candidates, table)
    return table


def column(table: Floats, name: str) -> Floats:
    return table[:, _COLUMN[name]]


def _first_to_exit(candidates: Sequence[Candidate]) -> set[int]:
    """An abort does not count: it is how a rank that waited in vain ends, while the one at fault may hang."""
    reporting = [each for each in candidates if each.exit or (each.entry and each.entry.is_root_cause)]
    last = min((each.episode for each in reporting), default=0)
    reports = [each.exit or each.entry for each in reporting if each.episode == last and not each.is_abort]
    return {rank for report in filter(None, reports) for rank in (report.rank, report.local_rank) if rank is not None}


def _complaining(candidates: Sequence[Candidate]) -> dict[int, set[int | None]]:
    """For each episode in which the first complaint is of a lost peer, the ranks that lost one or timed out."""
    complaints: dict[int, list[Candidate]] = {}
    for each in candidates:
        if each.kind in ("waiting", "deserted") and not each.entry:
            complaints.setdefault(each.episode, []).append(each)
    return {
        episode: {rank for each in own for rank in _ranks(each)}
        for episode, own in complaints.items()
        if own[0].kind == "deserted"
    }


def _is_silent_death(candidate: Candidate, complaining: dict[int, set[int | None]]) -> bool:
    report = candidate.exit or (candidate.entry if candidate.entry and candidate.entry.is_root_cause else None)
    if not report or (report.code or 0) >= 0 or (ranks := complaining.get(candidate.episode)) is None:
        return False
    own = {report.rank, report.local_rank} - {None}
    # Without ranks to go by, an abort is more likely the complainer's own.
    return not own & ranks if own and ranks - {None} else not candidate.is_abort


def _own(candidate: Candidate, first_out: set[int], silent_death: bool) -> list[float]:
    event, traceback = candidate.event, candidate.event.traceback
    sheet, line = event.sheet, event.line
    last_copy = max((place.row for place in event.copies if place.sheet is sheet), default=event.row)
    rank = line.rank if line.rank is not None else line.local_rank
    ranks = {rank} if len(event.copies) == 1 or not first_out else _ranks(candidate)
    report = candidate.exit or candidate.entry
    return [
        candidate.chance,
        line.severity,
        bool(EXCEPTION.match(line.text)),
        bool(event.occurrences),
        min(event.masked.count(" "), 30),
        min(event.occurrences / len(event.copies), 50),
        min(len(event.copies), 16),
        bool(traceback),
        bool(traceback and traceback.reaches_program_start),
        bool(traceback and traceback.in_background),
        bool(traceback and traceback.logged_as >= 3),
        bool(traceback and traceback.logged_as == 2),
        bool(traceback and traceback.follows_another),
        bool(traceback and traceback.leads_to_another),
        bool(candidate.exit),
        candidate.is_abort,
        silent_death,
        bool(report and (report.code or 0) < 0 and (candidate.exit or report.is_root_cause)),
        0 if not candidate.entry else 1 if candidate.entry.is_root_cause else -1,
        0 if rank is None or not first_out else 1 if ranks & first_out else -1 * (rank % _GPUS_A_NODE not in first_out),
        rank is not None,
        min(len(sheet) - 1 - last_copy, 5000),
        min(candidate.steps_after, MANY_ROWS),
        min(len(sheet.ordinary) - int(sheet.ordinary.searchsorted(last_copy + 1)), MANY_ROWS),
        min(candidate.episode, 3),
        candidate.restart_after,
        # PyTorch puts "[rank3]:" only before a traceback that nothing caught, so that rank is dead.
        bool(traceback and traceback.reaches_program_start and (line.tag or "").startswith("[rank")),
        sheet.is_page,
        sheet.is_page and is_fenced(event),
        sheet.is_page and event.row == 0,
    ]


def _ranks(candidate: Candidate) -> set[int | None]:
    lines = [place.line for place in candidate.event.copies[:64]]
    return {line.rank for line in lines} | {line.local_rank for line in lines}


def _relative(candidates: Sequence[Candidate], table: Floats) -> Floats:
    own = dict(zip(FEATURES, table.T, strict=True))
    pairs = Pairs.of(candidates)
    # How much an event looks like a death by its form alone.
    form = (
        0.45
        + 0.25 * own["is_exception"]
        + 0.15 * (own["has_traceback"] + own["uncaught"])
        - 0.2 * (own["severity"] == 2)
    )
    form *= (1 - 0.8 * own["in_background"]) * (1 - 0.55 * own["warned_of"])
    form *= np.where(own["in_summary"] < 0, 0.3, 1)
    kinds = table[:, 2 : len(KINDS)] * form[:, None]
    strength = kinds[:, 1:].sum(axis=1)
    exits, signal_exits = own["is_exit"], own["is_signal_exit"] * (1 - own["is_abort"])
    death = np.maximum(exits, own["uncaught"] * (1 - own["in_background"]))
    signs = np.column_stack(
        [kinds, exits, death, signal_exits, death * own["uncaught"] * (own["fault"] + own["generic"])]
    )
    following = pairs.earlier.T & pairs.same_file
    next_failures = following & ((strength + kinds[:, 0] > 0.3) | (exits > 0))
    may_be_shutdown_noise = (1 - death) * (1 - own["outside"] - own["platform"])
    openings = np.array([hash(each.event.masked[:24]) for each in candidates])
    habits = pairs.earlier_episode & (openings[:, None] == openings)
    return np.column_stack(
        [
            (pairs.before[:, :, None] * signs).max(axis=1),
            (pairs.after[:, :, None] * signs).max(axis=1),
            most(pairs.earlier_episode.T, np.maximum(death, strength)),
            most(following, own["finished"]),
            most(pairs.earlier & pairs.same_file & pairs.together, own["finished"]) * may_be_shutdown_noise,
            most(~pairs.same_file, own["finished"] * (own["episode"] == 0)),
            *(
                np.where(after < MANY_ROWS, after - most(next_failures, after), MANY_ROWS)
                for after in (own["ordinary_after"], own["progress_after"])
            ),
            most(
                pairs.same_rank & pairs.together & pairs.earlier.T,
                (own["waiting"] + own["deserted"]) * own["has_traceback"],
            ),
            np.minimum((habits * (1 - death) * (own["restart_after"] < 0.5)).sum(axis=1), 10),
            np.minimum((pairs.earlier_episode * (strength > 0.2) * (1 - death)).sum(axis=1), 30),
            strength,
            strength - most(pairs.before, strength),
            *precedence(own, form, pairs),
        ]
    ).astype(np.float32)
