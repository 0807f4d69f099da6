"""Works out which rank and host a line came from, and which ranks stalled or left without a word."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from firstfault.cause.candidates import Candidate
from firstfault.cause.timeline import in_time_order
from firstfault.chunk.events import Place
from firstfault.chunk.job import Job
from firstfault.chunk.launchers import Exit, root_causes, summary_entry_around
from firstfault.diagnosis import Suspect
from firstfault.normalise.secrets import mask_secrets

# "*** JOB 12 ON node7 CANCELLED", "slurmstepd-node7: error:", "Node failure on node7"
_HOST_IN_MESSAGE = re.compile(r"(?:\*\*\* (?:JOB|STEP) \S+ ON |slurmstepd-|[Nn]ode failure on )([\w.-]+)")
_SPAWNED = re.compile(rb"-- Process (\d{1,7}) terminated")
_NAMED_ABSENT = re.compile(r"Ranks? (\d{1,7}(?:, \d{1,7})*) failed to pass")
_ENQUEUED = re.compile(r"[Ll]ast enqueued (?:NCCL )?work: (\d{1,15})")
_SEQUENCE = re.compile(r"SeqNum=(\d{1,15})")
_WORLD_SIZE = re.compile(rb"(?:world[_ ]size['\"]?[ :=]{1,3}|nranks |ank \d+ of )(\d{1,6})\b")
_RANK_PREFIX = re.compile(rb"[\r\n](?:\[(?:rank)?(\d{1,6})\]|\[default(\d{1,6})\]|\[\d+,(\d{1,6})\]| *(\d{1,5}): )")
_CLOSED = b"closing signal"
_SURVEY_BYTES = 4 << 20
_MOST_SUSPECTS = 8


class Ranks:
    """Knows the ranks of one episode of a job: the one that its cause belongs to."""

    def __init__(self, job: Job, episode: Sequence[Candidate]) -> None:
        self._job = job
        self._episode = episode

    @cached_property
    def first_out(self) -> Exit | None:
        """The process that the launcher saw fail first."""
        reports = [candidate for candidate in self._episode if candidate.exit or candidate.entry]
        starts = {candidate.event.sheet: candidate.event.row for candidate in reversed(reports)}
        if entries := [entry for sheet, row in starts.items() for entry in root_causes(sheet, row)]:
            return min(entries, key=lambda entry: entry.time)
        exits = [candidate.exit for candidate in reports if candidate.exit]
        return next((each for each in exits if each.rank is not None or each.local_rank is not None), None)

    def rank_of(self, place: Place) -> int | None:
        line = place.line
        if line.rank is not None:
            return line.rank
        if line.local_rank is not None:
            return line.local_rank + self._node_start
        return None

    @cached_property
    def _node_start(self) -> int:
        first = self.first_out
        return first.rank - first.local_rank if first and first.rank is not None and first.local_rank is not None else 0

    @property
    def first_out_rank(self) -> int | None:
        first = self.first_out
        return None if not first else first.rank if first.rank is not None else first.local_rank

    def ranks_of(self, candidate: Candidate) -> set[int]:
        if candidate.entry:
            entries = filter(None, map(summary_entry_around, candidate.event.copies))
            return {entry.rank for entry in entries if entry.rank is not None and entry.code == candidate.entry.code}
        return {rank for place in candidate.event.copies if (rank := self.rank_of(place)) is not None}

    def first_copy(self, candidate: Candidate) -> Place:
        """Of the ranks that printed the same line, the one that did so first."""
        copies = candidate.event.copies
        if len(copies) == 1:
            return candidate.place
        earliest = in_time_order(copies, lambda place: place)[0]
        if earliest.line.time or self.first_out_rank is None:
            return earliest
        return next((place for place in copies if self.rank_of(place) == self.first_out_rank), earliest)

    def whereabouts(self, candidate: Candidate, place: Place, *, role: str) -> tuple[int | None, str | None]:
        """A line without a prefix is put down to the process that the launcher saw fail, if that fits its role."""
        rank, first = self.rank_of(place), self.first_out
        own = candidate.event.line if place == candidate.event.copies[0] else place.line
        rank = own.rank if rank is None else rank
        if rank is None and (entry := summary_entry_around(place)):
            return entry.rank, _shown(entry.host)
        traceback = candidate.event.traceback
        if rank is None and traceback and (spawned := _SPAWNED.search(traceback.introduction)):
            rank = int(spawned[1])
        killed = first is not None and first.code in (-9, -1)
        if rank is None and (
            role in ("fault", "generic", "signal") or candidate.exit or (role == "platform" and (killed or traceback))
        ):
            rank = self.first_out_rank
        named = _HOST_IN_MESSAGE.search(candidate.event.line.text)
        return rank, _shown(named[1] if named else own.host or self.host_of(rank))

    def host_of(self, rank: int | None) -> str | None:
        if rank is not None and rank == self.first_out_rank and self.first_out and self.first_out.host:
            return self.first_out.host
        for candidate in self._episode if rank is not None else ():
            if candidate.entry and candidate.entry.rank == rank:
                return candidate.entry.host
            if candidate.event.line.host and self.rank_of(candidate.place) == rank:
                return candidate.event.line.host
        return None

    def suspects(self, *, timed_out: bool) -> list[Suspect]:
        waiting = [each for each in self._episode if each.kind in ("waiting", "deserted") and not each.entry]
        reporters = {rank for each in waiting for rank in self.ranks_of(each)}
        found = self._named(waiting) or (self._lagging() if timed_out else {})
        if not found and (rank := self.first_out_rank) is not None and rank not in reporters:
            unattributed = any(each.event.traceback and self.rank_of(each.place) is None for each in waiting)
            if not timed_out or (reporters and not unattributed and self.first_out and self.first_out.code != -6):
                found = {rank: "it was the first to exit, and printed no error"}
        if not found and timed_out and reporters:
            silent = self._all_ranks(reporters) - reporters
            if len(silent) <= max(len(reporters), 2):
                found = dict.fromkeys(sorted(silent), "it never reported the timeout")
        return [Suspect(rank, _shown(self.host_of(rank)), why) for rank, why in [*found.items()][:_MOST_SUSPECTS]]

    def _named(self, waiting: Sequence[Candidate]) -> dict[int, str]:
        named = next(filter(None, (_NAMED_ABSENT.search(each.event.line.text) for each in waiting)), None)
        return dict.fromkeys(map(int, re.findall(r"\d+", named[1])), "it never reached the barrier") if named else {}

    def _lagging(self) -> dict[int, str]:
        start = {candidate.event.sheet: candidate.event.row for candidate in reversed(self._episode)}
        recent = [event for event in self._job.events if event.row >= start.get(event.sheet, 0)]
        for pattern in (_ENQUEUED, _SEQUENCE):
            reached = {
                rank: int(found[1])
                for event in recent
                if pattern.search(event.line.text)
                for place in event.copies
                if (rank := self.rank_of(place)) is not None and (found := pattern.search(place.line.text))
            }
            counts = Counter(reached.values())
            if len(counts) > 1 and counts[lowest := min(counts)] * 2 <= len(reached):
                why = f"it stopped at collective {lowest}, while others reached {max(counts)}"
                return {rank: why for rank, number in sorted(reached.items()) if number == lowest}
        return {}

    def _all_ranks(self, reporters: set[int]) -> set[int]:
        """The ranks that write to these logs. One node's log says nothing of the ranks on other nodes."""
        ranks = reporters | {rank for candidate in self._episode for rank in self.ranks_of(candidate)}
        size = 0
        for sheet in self._job.sheets:
            if (rank := self.rank_of(Place(sheet, 0))) is not None and (sheet.rank, sheet.local_rank) != (None, None):
                ranks.add(rank)
                continue
            survey = b"\n" + sheet.data[:_SURVEY_BYTES]
            for plain, local, mpi, task in set(_RANK_PREFIX.findall(survey)):
                ranks.add(int(local) + self._node_start if local else int(plain or mpi or task))
            size = max(size, int(stated[1]) if (stated := _WORLD_SIZE.search(survey)) else 0)
        closed = sum(
            len(each.event.copies) for each in self._episode if _CLOSED in each.event.sheet.raw(each.event.row)
        )
        ranks |= set(range(self._node_start, self._node_start + closed + bool(closed)))
        if len(ranks) * 2 >= size or size <= 4:
            ranks |= set(range(size))
        return ranks | set(range(min(ranks), max(ranks))) if max(ranks) - min(ranks) < 2 * len(ranks) else ranks


def _shown(host: str | None) -> str | None:
    return host and mask_secrets(host)
