"""Decides what to ask of a job's evidence, by how its log says that it ended."""

from dataclasses import replace
from functools import cached_property
from math import inf

from firstfault.blame.hangs import wording
from firstfault.blame.hangs.attempt import events_of_attempt
from firstfault.blame.hangs.conclusions import Conclusion, Kind
from firstfault.blame.hangs.culprits import find_culprits
from firstfault.blame.hangs.evidence import Evidence
from firstfault.blame.hangs.gather import gather
from firstfault.blame.hangs.mismatch import find_mismatches
from firstfault.blame.hangs.motion import is_moving
from firstfault.blame.types import LIKELY, SHOWN, Finding, Hang
from firstfault.cause.fault import Fault, Verdict
from firstfault.cause.others import signed_off
from firstfault.dialects.base import SIGNALS
from firstfault.explain.sentence import place as short_place
from firstfault.normalise.quote import quote
from firstfault.timeline import Timeline
from firstfault.timeline.events import Exited, Notice
from firstfault.timeline.waits import Absent, Stack, Waiting

TIMEOUT, MISMATCH, STALLED = "comm.collective_timeout", "comm.rank_mismatch", "process.stalled"

_BY_SILENCE = (Kind.SILENT, Kind.UNACCOUNTED)
_ENDED_BY_ANOTHER = (-SIGNALS["SIGTERM"], -SIGNALS["SIGINT"])


class Inquiry:
    def __init__(self, timeline: Timeline, verdict: Verdict, silent_for: float | None, stalled: bool) -> None:
        self._timeline, self._verdict, self._silent_for, self._had_stalled = timeline, verdict, silent_for, stalled
        self._events = events_of_attempt(timeline, verdict)

    def hang(self) -> Hang:
        hang = self._by_ending()
        unplaced = self._timeline.dumps and not self._evidence.dumps
        return replace(hang, advice=[wording.NAME_THE_DUMPS, *hang.advice]) if unplaced else hang

    def _by_ending(self) -> Hang:
        if not (fault := self._verdict.fault):
            return self._without_a_fault()
        if fault.name == MISMATCH:
            return self._told(find_mismatches(self._evidence), keep_summary=not self._timeline.dumps)
        if fault.is_only_a_wrapper or fault.label.role in ("waiting", "deserted") or self._was_aborted_waiting(fault):
            return self._unexplained(fault)
        if isinstance(fault.message, Notice) or fault.label.role in ("stop", "outside"):
            return replace(self._told(self._before_the_end(fault), keep_summary=True), finding=None)
        return Hang()

    def _before_the_end(self, fault: Fault) -> list[Conclusion]:
        """A node's trouble or an end from outside may have to do with a hang, or may have met a job that ran well."""
        if self._first_timeout:
            return find_culprits(self._evidence)
        # Whoever takes dumps and then cancels a job has seen it hang.
        seen = fault.label.role == "stop" and self._evidence.dumps and not is_moving(self._evidence, self._timeline)
        if not (seen or self._had_stalled):
            return []
        return [each for each in find_culprits(self._evidence) if each.kind not in _BY_SILENCE]

    def _was_aborted_waiting(self, fault: Fault) -> bool:
        """SIGABRT is how the watchdog ends a rank that timed out."""
        if not isinstance(fault.message, Exited) or fault.message.code != -SIGNALS["SIGABRT"]:
            return False
        return fault.process.rank is not None and self._evidence.of_rank(fault.process.rank).timed_out

    def _unexplained(self, fault: Fault) -> Hang:
        role = fault.label.role
        named = next((each.ranks for each in reversed(self._events) if isinstance(each, Absent)), ())
        if absent := tuple(rank for rank in named if not self._evidence.of_rank(rank).timed_out):
            return self._told([Conclusion(Kind.NAMED, absent)])
        if left := self._first_to_exit(fault, role == "waiting"):
            return self._told([left], keep_summary=role != "waiting")
        if role == "waiting":
            return self._told(find_culprits(self._evidence))
        if role == "deserted":
            lost = self._told(find_culprits(self._evidence, peer_lost=True))
            if lost.suspects or lost.finding or not self._first_timeout:
                return lost
        if not (first := self._first_timeout):
            return Hang()
        # The first rank to time out exits, and so the others lose a peer.
        hang = self._told(find_culprits(self._evidence))
        if role == "deserted" and not hang.suspects:
            return hang
        label, place = hang.finding.label if hang.finding else TIMEOUT, first.place
        finding = Finding(label, SHOWN, place.file, place.line_number, place.line.text, first.process)
        return replace(hang, finding=finding)

    @cached_property
    def _first_timeout(self) -> Waiting | None:
        timeouts = [each for each in self._timeline.of_kind(Waiting) if each.timed_out]
        current = set(self._events) if timeouts else set()
        return min((each for each in timeouts if each in current), key=lambda each: each.time or inf, default=None)

    def _first_to_exit(self, fault: Fault, timed_out: bool) -> Conclusion | None:
        ranks, first = self._evidence.ranks, fault.first_out
        if not first or (rank := first.process.rank) is None or not self._evidence.of_rank(rank).is_silent:
            return None
        # A report without a rank may be its own, and the watchdog ends a process that waited with SIGABRT.
        may_have_reported = self._evidence.has_unattributed_reports or not any(known.is_waiting for known in ranks)
        was_ended = first.code in _ENDED_BY_ANOTHER or (timed_out and first.code == -SIGNALS["SIGABRT"])
        is_doubtful = was_ended or (may_have_reported and first.code != -SIGNALS["SIGKILL"])
        return Conclusion(Kind.EXITED, (rank,)) if fault.is_only_a_wrapper or not is_doubtful else None

    def _without_a_fault(self) -> Hang:
        """The job hangs now, or was ended for its silence, or the evidence is a healthy job's."""
        evidence, was_ended = self._evidence, self._silent_for is not None
        if not was_ended and (signed_off(self._verdict.candidates) or is_moving(evidence, self._timeline)):
            return Hang()
        conclusions = find_culprits(evidence)
        waits = any(known.unfinished or known.in_collective for known in evidence.ranks)
        is_shown = any(each.kind not in _BY_SILENCE for each in conclusions)
        if not is_shown and not (waits and (was_ended or evidence.dumps)):
            return self._stalled() if was_ended else Hang()
        hang = self._told(conclusions)
        rank = next(iter(conclusions[0].ranks), None) if conclusions else None
        finding = hang.finding or Finding(TIMEOUT, SHOWN if was_ended else LIKELY)
        said = wording.summary(conclusions, evidence, hang.suspects)
        if was_ended:
            closing = self._ended_for_silence()
        else:
            closing = (
                "" if hang.finding else "No timeout is logged: if the job still takes steps, this was only a pause."
            )
        placed = self._placed(finding, rank, is_culprit=bool(hang.suspects))
        return replace(hang, finding=placed, summary=f"{said} {closing}".strip())

    def _ended_for_silence(self) -> str:
        return f"The job printed nothing for {self._silent_for:g} s, and was ended."

    def _stalled(self) -> Hang:
        """Outside any collective. Of processes without ranks, the first that runs the job's code is the job."""
        stacks = [each for each in self._events if isinstance(each, Stack) and not (each.is_child or each.is_launcher)]
        stack = next((each for each in stacks if each.frame), stacks[0] if stacks else None)
        said = self._ended_for_silence()
        if not stack:
            return Hang(finding=Finding(STALLED, SHOWN), summary=said)
        frame = stack.frame or stack.innermost
        where = quote(f"It was in {short_place(frame)}, in {frame.function}.")
        finding = _at(stack, Finding(STALLED, SHOWN, process=stack.process))
        return Hang(finding=finding, summary=f"{said} {where}", advice=wording.advice_on_stall(frame))

    def _placed(self, finding: Finding, rank: int | None, *, is_culprit: bool) -> Finding:
        """The cause is the culprit's stack or dump, or else any that there is."""
        ranks = self._evidence.ranks
        number = next((at for at in (rank or 0, *range(len(ranks))) if ranks[at].stack or ranks[at].dump), None)
        if number is None:
            place = self._events[0].place
            return replace(finding, file=place.file, line=place.line_number, text=place.line.text)
        if is_culprit and number == rank:
            finding = replace(finding, process=self._timeline.roster.of_rank(number))
        if stack := ranks[number].stack:
            return _at(stack, finding)
        return replace(finding, file=self._evidence.dumps[number].file, text=wording.of_dump(number, self._evidence))

    def _told(self, conclusions: list[Conclusion], *, keep_summary: bool = False) -> Hang:
        evidence = self._evidence
        if not conclusions and not any(known.timed_out for known in evidence.ranks):
            return Hang()
        suspects = wording.suspects(conclusions, evidence)
        differ = any(each.kind in (Kind.MISMATCH, Kind.DISAGREEMENT) for each in conclusions)
        # One rank's own line says more than a count of one.
        is_named = any(each.kind is not Kind.UNACCOUNTED for each in conclusions)
        is_thin = not (is_named or evidence.dumps) and sum(known.timed_out for known in evidence.ranks) <= 1
        return Hang(
            suspects,
            Finding(MISMATCH, SHOWN) if differ else None,
            None if keep_summary or is_thin else wording.summary(conclusions, evidence, suspects),
            wording.advice(conclusions, evidence, suspects),
        )

    @cached_property
    def _evidence(self) -> Evidence:
        return gather(self._timeline, self._events)


def _at(stack: Stack, finding: Finding) -> Finding:
    top, place = stack.innermost, stack.place
    text = f"{top.function} ({top.file}:{top.line})"
    return replace(finding, file=place.file, line=place.line_number, text=text, frame=wording.masked(stack.frame))
