"""Describes a job's messages, and how each two stand to each other, by numbers for the ranker.

Nothing here says what counts for or against a message: the ranker learns that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firstfault.cause.course import Course
from firstfault.chunk.progress import STEPS_OF_LIFE
from firstfault.dialects.base import SIGNALS, exit_code
from firstfault.model.lexical import Floats
from firstfault.timeline.events import Exited, FailedCheck, Message, Notice, Raised, TornDown
from firstfault.timeline.process import ERROR, FATAL, INFO, WARNING

_COUNTS = (
    *("words", "repeats", "copies", "depth", "rows_before", "rows_after", "ordinary_after", "ordinary_to_next"),
    *("own_after", "kinds_after", "steps_after", "restarts_after", "exits_after", "episode"),
)
_FLAGS = (
    *("raised", "exited", "torn_down", "notice", "failed_check", "alarming", "info", "warning", "error", "fatal"),
    *("has_traceback", "uncaught", "in_background", "logged_as_warning", "logged_as_error", "follows_another"),
    *("leads_to_another", "has_excepthook", "exit_by_code", "exit_by_signal", "exit_by_abort", "exit_by_kill"),
    *("exit_by_request", "summary_says_first", "summary_says_later", "has_rank", "rank_exited_first"),
    *("other_rank_exited_first", "own_is_known", "familiar_after", "reopened", "on_page", "in_fence", "in_prose"),
    *("from_system", "routine_notice", "grave_notice", "fatal_notice", "names_a_node", "said_to_go_on", "in_title"),
)
_JOB = ("several_logs", "status_zero", "status_code", "status_signal", "taught")
OWN = (*_COUNTS, *_FLAGS, *_JOB)
RELATIONS = (
    *("itself", "same_log", "earlier", "later", "next_to", "rows_apart", "ordinary_between", "steps_between"),
    *("went_on_between", "restart_between", "exit_between", "same_rank", "other_rank", "same_writer", "other_writer"),
    *("same_host", "other_host", "same_script", "same_opening", "same_chain"),
)
_REQUESTS = tuple(-SIGNALS[name] for name in ("SIGTERM", "SIGINT", "SIGHUP"))
_OPENING = 24
_GPUS_A_NODE = 8


class Description(NamedTuple):
    own: Floats
    """A row for each message, with the columns of OWN."""
    relations: Floats
    """[i, j] is how message j stands to message i, with the columns of RELATIONS."""


def describe(messages: Sequence[Message], courses: Sequence[Course], exit_status: int | None) -> Description:
    if not messages:
        return Description(np.zeros((0, len(OWN)), np.float32), np.zeros((0, 0, len(RELATIONS)), np.float32))
    ranks = [_ranks(message) for message in messages]
    first_out = _first_to_exit(messages, courses, set().union(*ranks))
    own = np.zeros((len(messages), len(OWN)), dtype=np.float32)
    own[:, : -len(_JOB)] = [_own(*each, first_out) for each in zip(messages, courses, ranks, strict=True)]
    counts = own[:, : len(_COUNTS)].copy()
    own[:, : len(_COUNTS)] = np.log1p(counts) / 4
    own[:, OWN.index("several_logs")] = len({message.place.log for message in messages}) > 1
    if exit_status is not None:
        own[:, status_column(exit_status)] = 1

    rows = [
        (
            id(message.place.log),
            message.place.line.tag and (id(message.place.log), message.place.line.tag),
            message.process.location,
            message.traceback and (message.traceback.outermost or None),
            message.masked[:_OPENING],
        )
        for message in messages
    ]
    return Description(own, _relations(counts, ranks, [*zip(*rows, strict=True), _chains(messages)]))


def status_column(exit_status: int) -> int:
    return OWN.index(
        "status_zero" if not exit_status else "status_code" if exit_code(exit_status) > 0 else "status_signal"
    )


def _ranks(message: Message) -> set[int]:
    processes = [message.process, *(place.process for place in message.copies[1:16] if not isinstance(message, Exited))]
    return {process.rank for process in processes if process.rank is not None}


def _first_to_exit(messages: Sequence[Message], courses: Sequence[Course], seen: set[int]) -> set[int]:
    """The ranks that each log's launcher reports first, in its last episode."""
    summarised = any(message.section for message in messages)
    firsts: dict[object, tuple[int, set[int]]] = {}
    for message, course in zip(messages, courses, strict=True):
        reported = isinstance(message, Exited) and not (message.section and not message.section.failed_first)
        if reported and (rank := message.process.rank) is not None:
            known = firsts.get(message.place.log)
            # Without a summary, a launcher gives only the local rank.
            is_local = message.about.rank is None and rank == message.about.local_rank and not summarised
            ranks = {each for each in seen if each % _GPUS_A_NODE == rank} if is_local else set()
            firsts[message.place.log] = (
                known if known and known[0] <= course.episode else (course.episode, {rank, *ranks})
            )
    return {rank for _, ranks in firsts.values() for rank in ranks}


def _own(message: Message, course: Course, ranks: set[int], first_out: set[int]) -> tuple[float, ...]:
    line, traceback, output, section = message.place.line, message.traceback, message.output, message.section
    output = course.reported_by.output._replace(rows=output.rows, own=output.own) if course.reported_by else output
    code = (message.code or 0) if isinstance(message, Exited) else 0
    notice = message if isinstance(message, Notice) else None
    uncaught = bool(traceback and traceback.reaches_program_start)
    logged_as = traceback.logged_as if traceback else 0
    return (
        min(message.masked.count(" "), 40),
        min(message.occurrences / len(message.copies), 100),
        min(len(message.copies), 16),
        min(traceback.depth, 20) if traceback else 0,
        min(message.place.row, 5000),
        min(output.rows, 5000),
        output.ordinary,
        output.ordinary_to_next,
        output.own or 0,
        output.kinds,
        min(course.steps, 128),
        min(course.restarts, 4),
        min(course.exits, 4),
        min(course.episode, 4),
        isinstance(message, Raised),
        isinstance(message, Exited),
        isinstance(message, TornDown),
        notice is not None,
        isinstance(message, FailedCheck),
        message.occurrences > 0,
        line.severity == INFO,
        line.severity == WARNING,
        line.severity == ERROR,
        line.severity == FATAL,
        traceback is not None,
        uncaught,
        bool(traceback and traceback.in_background),
        logged_as == WARNING,
        logged_as > WARNING,
        bool(traceback and traceback.follows_another),
        bool(traceback and traceback.leads_to_another),
        message.is_a_ranks_last,
        code > 0,
        code < 0,
        code == -SIGNALS["SIGABRT"],
        code == -SIGNALS["SIGKILL"],
        code in _REQUESTS,
        bool(section and section.failed_first),
        bool(section and section.failed_first is False),
        bool(ranks),
        bool(ranks & first_out),
        bool(ranks and first_out and not ranks & first_out),
        output.own is not None,
        output.familiar,
        course.reopened,
        message.place.log.is_page,
        message.in_fence,
        message.in_prose,
        line.from_system,
        bool(notice and INFO <= notice.severity <= WARNING),
        bool(notice and notice.severity == ERROR),
        bool(notice and notice.severity == FATAL),
        bool(notice and notice.subject),
        message.said_to_go_on,
        message.in_title,
    )


def _chains(messages: Sequence[Message]) -> list[int | None]:
    """Equal for the exceptions of one chain."""
    chains: list[int | None] = []
    open_chains: dict[object, int] = {}
    for position, message in enumerate(messages):
        writer = message.place.log, message.place.line.tag
        if not (traceback := message.traceback):
            chains.append(None)
            continue
        chains.append(chain := open_chains.get(writer, position) if traceback.follows_another else position)
        open_chains[writer] = chain
    return chains


def _relations(counts: Floats, ranks: Sequence[set[int]], keys: Sequence[Sequence[object]]) -> Floats:
    """Two messages share a key where both have it and it is equal."""
    ids: dict[object, int] = {None: -1}
    numbered = np.array([[ids.setdefault(key, len(ids)) for key in column] for column in keys])
    known = numbered >= 0
    both_known = known[:, :, None] & known[:, None, :]
    equal = numbered[:, :, None] == numbered[:, None, :]
    same, other = both_known & equal, both_known & ~equal
    every_rank = set().union(*ranks)
    printed_by = np.array([[rank in own for rank in every_rank] for own in ranks], dtype=np.float32)
    same_rank, has_rank = printed_by @ printed_by.T > 0, printed_by.sum(axis=1) > 0
    same_log, same_writer, same_host, same_script, same_opening, same_chain = same
    apart = dict(zip(_COUNTS, np.abs(counts.T[:, :, None] - counts.T[:, None, :]) * same_log, strict=True))
    positions = np.arange(len(counts))
    ahead = positions[None, :] - positions[:, None]
    columns = (
        ahead == 0,
        same_log,
        ahead < 0,
        ahead > 0,
        np.abs(ahead) == 1,
        np.log1p(apart["rows_after"]) / 4,
        np.log1p(apart["ordinary_after"]) / 4,
        np.log1p(apart["steps_after"]) / 4,
        (apart["steps_after"] >= STEPS_OF_LIFE) | (apart["episode"] > 0),
        apart["restarts_after"] > 0,
        apart["exits_after"] > 0,
        same_rank,
        has_rank[:, None] & has_rank & ~same_rank,
        same_writer,
        other[1],
        same_host,
        other[2],
        same_script,
        same_opening,
        same_chain,
    )
    return np.ascontiguousarray(np.array(columns, dtype=np.float32).transpose(1, 2, 0))
