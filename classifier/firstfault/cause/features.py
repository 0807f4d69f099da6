"""Describes each candidate by numbers, for the ranker: what it is, what followed it, and what stands around it."""

import re
from collections.abc import Sequence

import numpy as np

from firstfault.cause.candidates import KINDS, Candidate
from firstfault.chunk.tracebacks import EXCEPTION
from firstfault.model.lexical import Floats

_FAILURE_KINDS = KINDS[2:]
_OWN = (
    *("chance", "severity", "is_exception", "is_alarm", "words", "occurrences", "copies"),
    *("has_traceback", "uncaught", "in_background", "logged", "follows_another", "leads_to_another"),
    *("is_exit", "in_summary", "is_first_to_exit", "has_rank"),
    *("rows_after", "progress_after", "ordinary_after", "episode", "restart_after", "rank_fell_silent"),
    *("is_page", "is_fenced", "is_title"),
)
_RELATIVE = (
    *(f"{kind}_before" for kind in _FAILURE_KINDS),
    *(f"{kind}_after" for kind in _FAILURE_KINDS),
    *("exit_before", "exit_after", "signal_exit_after", "death_before", "death_after", "death_in_later_episode"),
    *("finished_after", "finished_elsewhere", "ordinary_until_next", "progress_until_next", "strength", "lead"),
)
FEATURES = (*KINDS, *_OWN, *_RELATIVE)
_COLUMN = {name: column for column, name in enumerate(FEATURES)}

_LOGGED = re.compile(rb"ERROR|WARN|[Ww]arning|[Rr]etry")  # a logger's line, right before a traceback that it prints
_RANKED_PROGRESS = re.compile(rb"\[(?:rank|default)?\d+\]|\d+: ")


def describe(candidates: Sequence[Candidate]) -> Floats:
    first_out = {
        rank
        for candidate in candidates
        for report in (candidate.exit, candidate.entry if candidate.entry and candidate.entry.is_root_cause else None)
        if report and candidate.episode == min(other.episode for other in candidates if other.exit or other.entry)
        for rank in (report.rank, report.local_rank)
        if rank is not None
    }
    table = np.zeros((len(candidates), len(FEATURES)), dtype=np.float32)
    table[:, : len(KINDS)] = [candidate.kinds for candidate in candidates]
    table[:, len(KINDS) : -len(_RELATIVE)] = [_own(candidate, first_out) for candidate in candidates]
    table[:, -len(_RELATIVE) :] = _relative(candidates, table)
    return table


def column(table: Floats, name: str) -> Floats:
    return table[:, _COLUMN[name]]


def _own(candidate: Candidate, first_out: set[int]) -> list[float]:
    event, traceback = candidate.event, candidate.event.traceback
    sheet, line = event.sheet, event.line
    last_copy = max((place.row for place in event.copies if place.sheet is sheet), default=event.row)
    rank = line.rank if line.rank is not None else line.local_rank
    ranks = {rank} if len(event.copies) == 1 or not first_out else _ranks(candidate)
    logged = traceback and _LOGGED.search(traceback.introduction)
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
        bool(logged),
        bool(traceback and traceback.follows_another),
        bool(traceback and traceback.leads_to_another),
        bool(candidate.exit),
        0 if not candidate.entry else 1 if candidate.entry.is_root_cause else -1,
        0 if rank is None or not first_out else 1 if ranks & first_out else -1,
        rank is not None,
        min(len(sheet) - 1 - last_copy, 5000),
        min(len(sheet.progress) - int(sheet.progress.searchsorted(event.row + 1)), 200),
        min(len(sheet.ordinary) - int(sheet.ordinary.searchsorted(last_copy + 1)), 200),
        min(candidate.episode, 3),
        candidate.restart_after,
        bool(traceback) and _rank_fell_silent(candidate),
        sheet.is_page,
        sheet.is_page and sheet.data.count(b"```", 0, int(sheet.ends[event.row]) - 3) % 2,
        sheet.is_page and event.row == 0,
    ]


def _ranks(candidate: Candidate) -> set[int | None]:
    lines = [place.line for place in candidate.event.copies[:16]]
    return {line.rank for line in lines} | {line.local_rank for line in lines}


def _rank_fell_silent(candidate: Candidate) -> bool:
    """Whether other ranks go on to report progress under their prefix, and this one never does again."""
    sheet, row = candidate.place
    tag = (candidate.event.line.tag or "").encode()
    if not tag or not len(sheet.progress) or sheet.progress[-1] < row:
        return False
    last = sheet.raw(int(sheet.progress[-1]))
    if not (other := _RANKED_PROGRESS.match(last)) or re.sub(rb"\d", b"", other[0]).strip() != re.sub(rb"\d", b"", tag):
        return False
    return int(sheet.progress[-1]) > sheet.row_at(sheet.data.rfind(tag)) and sheet.data.rfind(tag) < sheet.ends[row] + 6000


def _relative(candidates: Sequence[Candidate], table: Floats) -> Floats:
    count = len(candidates)
    files = np.array([id(candidate.event.sheet) for candidate in candidates])
    episodes = np.array([candidate.episode for candidate in candidates])
    same_file = files[:, None] == files
    together = episodes[:, None] == episodes
    earlier = np.tri(count, k=-1, dtype=bool)
    # Nothing orders the files of a job, so what another file holds counts on both sides.
    before, after = together & (earlier | ~same_file), together & (earlier.T | ~same_file)

    # How much an event looks like a death by its form alone.
    form = 0.45 + 0.25 * column(table, "is_exception") + 0.15 * column(table, "has_traceback")
    form += 0.15 * column(table, "uncaught") - 0.2 * (column(table, "severity") == 2)
    form *= (1 - 0.8 * column(table, "in_background")) * np.where(column(table, "in_summary") < 0, 0.3, 1)
    kinds = table[:, 2 : len(KINDS)] * form[:, None]
    strength = kinds[:, 1:].sum(axis=1)
    exits = column(table, "is_exit")
    signal_exits = np.array([bool(each.exit and (each.exit.code or 0) < 0) for each in candidates])
    death = np.maximum(exits, column(table, "uncaught") * (1 - column(table, "in_background")))
    finished = column(table, "finished")

    def most(among: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray((among * values).max(axis=1))

    grave = (strength + kinds[:, 0] > 0.3) | (exits > 0)
    following = earlier.T & same_file & grave
    ordinary, progress = column(table, "ordinary_after"), column(table, "progress_after")
    return np.column_stack(
        [
            (before[:, :, None] * kinds).max(axis=1),
            (after[:, :, None] * kinds).max(axis=1),
            most(before, exits),
            most(after, exits),
            most(after, signal_exits),
            most(before, death),
            most(after, death),
            most(episodes[:, None] > episodes, np.maximum(death, strength)),
            most(earlier.T & same_file, finished),
            most(~same_file, finished * (episodes == 0)),
            np.where(ordinary < 200, ordinary - most(following, ordinary), 200),
            np.where(progress < 200, progress - most(following, progress), 200),
            strength,
            strength - most(before, strength),
        ]
    ).astype(np.float32)
