"""Tells what the other events were, given the first fault: echoes, or things that the job survived."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from firstfault.cause import evidence
from firstfault.cause.candidates import Candidate
from firstfault.cause.fingerprint import fingerprint
from firstfault.cause.ranks import Ranks
from firstfault.cause.verdict import Ranking
from firstfault.chunk.events import Place, event_at
from firstfault.chunk.job import Job
from firstfault.chunk.sheet import STEPS_OF_LIFE
from firstfault.diagnosis import Cause, Echo, Ignored, Suspect
from firstfault.taxonomy import ECHO_ROLES, FINISHED, HARMLESS, UNKNOWN, WRAPPER

_MOST_IGNORED = 5
_BRIEF = 300


@dataclass(frozen=True)
class Story:
    ignored: list[Ignored]
    cause: Cause | None = None
    place: Place | None = None
    fingerprint: str | None = None
    other_ranks: int = 0
    """How many more ranks printed the cause's line."""
    echoes: list[Echo] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)


def story_of_failure(job: Job, candidates: Sequence[Candidate], ranking: Ranking, label: str, role: str) -> Story:
    first = candidates[ranking.first]
    # With the cause go its own episode, and the job's last one if the job died there of its wounds.
    aftermath = [each for each in candidates[ranking.first :] if each.episode < first.episode]
    episode = [each for each in candidates if each.episode == first.episode] + aftermath
    ranks = Ranks(job, episode)
    place = ranks.first_copy(first)
    event = first.event if place in (first.place, first.event.copies[0]) else event_at(place) or first.event
    only_wrapper = label == UNKNOWN and first.kind == WRAPPER
    rank, host = (None, None) if only_wrapper else ranks.whereabouts(first, place, role=role)
    time = event.line.time or (first.entry.time if first.entry else None)
    line = event.sheet.line_number(event.row)
    cause = Cause(event.sheet.name, line, evidence.quote(event.line.text), rank, host, time, evidence.context(event))
    fatal = {id(each) for each, chance in zip(candidates, ranking.fatal, strict=True) if chance >= 0.5}
    unexplained = only_wrapper or role in ("waiting", "deserted")
    return Story(
        ignored=survived(
            [each for each in candidates if id(each) not in fatal and each is not first and not _echoes(each, first)]
        ),
        cause=cause,
        place=Place(event.sheet, event.row),
        fingerprint=None if only_wrapper else fingerprint(event),
        other_ranks=len(ranks.ranks_of(first) - {rank}) if rank is not None else 0,
        echoes=_folded([each for each in episode if _echoes(each, first) and each.label != label], ranks, rank),
        suspects=ranks.suspects(timed_out=role == "waiting") if unexplained else [],
    )


def survived(candidates: Sequence[Candidate]) -> list[Ignored]:
    alarming = {
        each.event.masked: each
        for each in candidates
        if each.event.occurrences and (each.event.traceback or each.kind not in (HARMLESS, FINISHED, WRAPPER))
        if not (each.event.traceback and each.event.traceback.leads_to_another) and not each.entry and not each.exit
    }
    return [
        Ignored(each.event.sheet.name, _line(each), evidence.quote(each.event.line.text, _BRIEF), _why(each))
        for each in list(alarming.values())[-_MOST_IGNORED:]
    ]


def signed_off(candidates: Sequence[Candidate]) -> bool:
    """Whether a log ends with word that the job finished."""
    return any(
        each.kind == FINISHED and sheet.steps_between(row, len(sheet)) < STEPS_OF_LIFE
        for each in candidates
        for sheet, row in [each.event.copies[-1]]
        if len(sheet) - row < 120
    )


def _echoes(candidate: Candidate, first: Candidate) -> bool:
    in_background = candidate.event.traceback and candidate.event.traceback.in_background
    return (
        candidate.episode <= first.episode
        and candidate.kind in ECHO_ROLES
        and not in_background
        and not candidate.is_abort
    )


def _folded(echoes: Sequence[Candidate], ranks: Ranks, cause_rank: int | None) -> list[Echo]:
    by_label: dict[str, list[Candidate]] = {}
    for echo in echoes:
        by_label.setdefault(echo.label, []).append(echo)
    return [
        Echo(
            label,
            group[0].event.sheet.name,
            _line(group[0]),
            evidence.quote(group[0].event.line.text, _BRIEF),
            sorted({rank for echo in group for rank in ranks.ranks_of(echo)} - {cause_rank}),
        )
        for label, group in by_label.items()
    ]


def _line(candidate: Candidate) -> int:
    return candidate.event.sheet.line_number(candidate.event.row)


def _why(candidate: Candidate) -> str:
    event = candidate.event
    if event.traceback and event.traceback.in_background:
        return "it was raised in a side thread or at shutdown"
    if candidate.episode and candidate.restart_after >= 0.5:
        return "it belongs to an earlier attempt"
    if event.line.severity == 2 and not candidate.episode:
        return "it is only a warning"
    return "it is not in a pasted log" if event.sheet.is_page else "the job went on"
