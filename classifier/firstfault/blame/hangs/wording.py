"""Puts the conclusions about a hang into words: the suspects, the summary and the advice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from firstfault.blame.hangs.conclusions import Conclusion, Kind
from firstfault.blame.hangs.evidence import Evidence
from firstfault.diagnosis import Frame, Suspect
from firstfault.explain.sentence import place
from firstfault.frames import own_frame
from firstfault.normalise.quote import quote
from firstfault.phrases import rank_list
from firstfault.timeline.waits import DEFAULT_GROUP, Operation

_MOST_LISTED = 6
_MOST_SENTENCES = 3

NAME_THE_DUMPS = "The dumps were not used: only a dump's name tells its rank, so name each as in `rank_3`."
_RECORD = (
    "To learn which rank next time, set `TORCH_FR_BUFFER_SIZE=2000` (in older torch, `TORCH_NCCL_TRACE_BUFFER_SIZE`), "
    "`TORCH_NCCL_DUMP_ON_TIMEOUT=1` and `TORCH_NCCL_ENABLE_TIMING=1`, and put every node's dumps beside the log."
)
_TRY_OTHER_PATHS = (
    "The group's first collective never finished, so suspect the path between the GPUs. Try `NCCL_P2P_DISABLE=1`, "
    "then `NCCL_IB_DISABLE=1`, and check `NCCL_SOCKET_IFNAME`; the one that helps shows which path is broken."
)
_TIME_STARTS = "To learn whose GPU never started the operation, set `TORCH_NCCL_ENABLE_TIMING=1` next time."
_TAKE_STACKS = (
    "To see where each rank stands, take `py-spy dump --pid PID` of each before the job ends, "
    "or start it under `firstfault run --stall-after`."
)
_CHECK_CALLS = "Next time, set `TORCH_DISTRIBUTED_DEBUG=DETAIL`: it checks before each collective that all ranks agree."
_LONGER = "Raise the timeout only if that work is meant to take so long, as an evaluation or a checkpoint may be."
_GATHER_ALL = "Gather the dumps and logs of every node: by default each node keeps its own dumps."
_SAME_CALLS = (
    "Make every rank call the same collectives, in the same order, with the same sizes. "
    "Look for a branch on the rank or the data, or a loader that runs out early. A restart will hang again."
)


def suspects(conclusions: Sequence[Conclusion], evidence: Evidence) -> list[Suspect]:
    found: dict[int, Suspect] = {}
    for conclusion in (each for each in conclusions if each.kind.names_ranks):
        why = quote(f"it {_what_it_did(conclusion, evidence)}")
        for rank in conclusion.ranks:
            found.setdefault(rank, Suspect(rank, _host(rank, evidence), why, _frame(rank, conclusion, evidence)))
    return list(found.values())


def summary(conclusions: Sequence[Conclusion], evidence: Evidence, named: Sequence[Suspect]) -> str:
    if not named:
        return quote(" ".join(_undecided(conclusions[0] if conclusions else None, evidence)))
    by_rank = {suspect.rank: suspect for suspect in named}
    sentences = []
    for kind, alike in groupby(conclusions, key=lambda each: each.kind):
        first, *more = alike
        ranks = sorted({rank for each in (first, *more) for rank in each.ranks})
        if more and kind not in (Kind.MISMATCH, Kind.OUT_OF_ORDER):
            first = replace(first, operation=None)  # Each holds up a group of its own.
        culprits = [by_rank[rank] for rank in ranks]
        did = _what_it_did(first, evidence, several=len(ranks) > 1)
        sentences.append(f"{_who(culprits)} {did}{_where(first, culprits)}.")
    return quote(" ".join([*sentences[:_MOST_SENTENCES], *_the_rest(evidence, named)]))


def advice(conclusions: Sequence[Conclusion], evidence: Evidence, named: Sequence[Suspect]) -> list[str]:
    kind = conclusions[0].kind if conclusions else Kind.UNACCOUNTED
    if kind in (Kind.MISMATCH, Kind.OUT_OF_ORDER, Kind.DISAGREEMENT, Kind.DEADLOCK, Kind.AHEAD):
        return [_SAME_CALLS] if named else [_SAME_CALLS, _what_would_tell(kind, evidence)]
    if not named:
        operation = conclusions[0].operation if kind is Kind.ALL_ENTERED and not evidence.is_gloo else None
        never_worked = bool(operation and operation.sequence == 1)
        return [*[_TRY_OTHER_PATHS] * never_worked, _what_would_tell(kind, evidence)]
    if kind is Kind.EXITED:
        return []
    hosts = _listed(sorted({suspect.host for suspect in named if suspect.host})) or "its node"
    check_node = f"Before you restart on {hosts}, put its kernel log (`dmesg -T`) beside this one, and ask again."
    only_silent = kind is Kind.SILENT and not _all_would_answer(evidence)
    if not (kind in (Kind.NEVER_CAME, Kind.NAMED) or (only_silent and any(each.timed_out for each in evidence.ranks))):
        return [check_node]
    frame = named[0].frame
    return [_look_at(frame) if frame else _TAKE_STACKS, *[check_node] * only_silent, _LONGER]


def advice_on_stall(frame: Frame) -> list[str]:
    return [_look_at(frame), _LONGER]


def _look_at(frame: Frame) -> str:
    return quote(f"Find what {place(frame)} waits for, such as storage, a lock or a loader's worker.")


def of_dump(rank: int, evidence: Evidence) -> str:
    known = evidence.ranks[rank]
    if known.unfinished:
        return f"oldest unfinished operation: {_named(known.unfinished[0], evidence)}"
    last = evidence.dumps[rank].operations[-1:]
    return f"nothing unfinished; the last operation was {_named(last[0], evidence)}" if last else "no operations"


def _what_would_tell(kind: Kind, evidence: Evidence) -> str:
    uses_nccl = evidence.dumps or any(known.answer or known.reported for known in evidence.ranks)
    if evidence.is_gloo or not uses_nccl or kind in (Kind.DISAGREEMENT, Kind.DEADLOCK):
        return _CHECK_CALLS if any(known.stack for known in evidence.ranks) else _TAKE_STACKS
    if not evidence.dumps:
        return _RECORD
    if kind is Kind.UNACCOUNTED:
        return _GATHER_ALL
    is_timed = any(each.state == "started" for known in evidence.ranks for each in known.unfinished)
    return "Every GPU had started it, so test the network between these ranks." if is_timed else _TIME_STARTS


def masked(frame: Frame | None) -> Frame | None:
    return frame and replace(frame, file=quote(frame.file), function=quote(frame.function))


def _host(rank: int, evidence: Evidence) -> str | None:
    host = evidence.of_rank(rank).host
    return host and quote(host)


def _all_would_answer(evidence: Evidence) -> bool:
    """A rank whose code is stuck still writes its dump, from another thread."""
    return bool(evidence.dumps) or any(known.answer for known in evidence.ranks)


def _frame(rank: int, conclusion: Conclusion, evidence: Evidence) -> Frame | None:
    """Where it made the wrong call, or else where it stood."""
    stack = evidence.of_rank(rank).stack
    called_at = own_frame(conclusion.instead.frames) if conclusion.instead else None
    return masked(called_at or (stack.frame if stack and not conclusion.instead else None))


def _what_it_did(conclusion: Conclusion, evidence: Evidence, *, several: bool = False) -> str:
    operation, instead = conclusion.operation, conclusion.instead
    awaited = _named(operation, evidence) if operation else "the collective that the others wait in"
    match conclusion.kind:
        case Kind.NEVER_CAME if operation and operation.call.name == "recv":
            return f"never sent what {_ranks(conclusion.others)} waits for"
        case Kind.NEVER_CAME if operation and operation.call.name == "send":
            return f"never received what {_ranks(conclusion.others)} sent"
        case Kind.NEVER_CAME:
            return f"never entered {awaited}"
        case Kind.NAMED:
            return "never came, by the word of the ranks that waited"
        case Kind.NOT_STARTED:
            return f"enqueued {awaited}, but {'their GPUs' if several else 'its GPU'} never finished the work before it"
        case Kind.UNRESPONSIVE:
            return f"froze or died: {'their processes do' if several else 'its process does'} not answer"
        case Kind.SILENT if evidence.dumps and not evidence.ranks[conclusion.ranks[0]].heard:
            return "left no dump, and so froze or died, unless not all dumps were gathered"
        case Kind.SILENT if _all_would_answer(evidence):
            return f"froze or died, and left no {'dump' if evidence.dumps else 'report'}"
        case Kind.SILENT:
            timed_out = any(known.timed_out for known in evidence.ranks)
            return "never reported the timeout" if timed_out else "went away without an error"
        case Kind.EXITED:
            return "was the first to exit, and printed no error"
        case Kind.MISMATCH | Kind.DISAGREEMENT if operation and instead:
            theirs = f"{_ranks(conclusion.others)} called {_called(operation, beside=instead)}"
            number = f" as collective {operation.sequence}{_of_group(operation.group, evidence)}"
            return f"called {_called(instead, beside=operation)}{number if operation.sequence else ''}, where {theirs}"
        case Kind.OUT_OF_ORDER if instead:
            return f"skipped or swapped an operation, and came to {_named(instead, evidence)} out of turn"
        case Kind.BEHIND:
            return f"never finished {awaited}, though the rest of the group did"
        case _:
            return f"went on from {awaited}, which the rest of the group never finished"


def _undecided(conclusion: Conclusion | None, evidence: Evidence) -> Iterator[str]:
    if timed_out := sum(known.timed_out for known in evidence.ranks):
        reported = {each for known in evidence.ranks for each in known.reported}
        in_one = f" in {_named(reported.pop(), evidence)}" if len(reported) == 1 else ""
        yield f"{_count(timed_out)} timed out waiting{in_one}."
    if not conclusion:
        yield "Nothing shows which rank held the others up." if timed_out else "The ranks wait in collectives."
    elif conclusion.kind is Kind.DISAGREEMENT:
        yield f"{_ranks(conclusion.ranks).capitalize()} {_what_it_did(conclusion, evidence)}."
        yield "Nothing shows which call is the wrong one."
    elif conclusion.kind is Kind.DEADLOCK:
        yield f"{_ranks(conclusion.ranks).capitalize()} wait for each other in different operations."
        yield "Nothing shows which of them is out of turn."
    elif conclusion.kind is Kind.ALL_ENTERED and conclusion.operation:
        yield f"No rank is missing from {_named(conclusion.operation, evidence)}, yet it never finished."
        yield "Nothing singles out one of its ranks."
    else:
        yield f"Nothing shows which rank held the others up: {_ranks(conclusion.ranks)} left no report."


def _the_rest(evidence: Evidence, named: Sequence[Suspect]) -> list[str]:
    culprits = {suspect.rank for suspect in named}
    rest = [known for rank, known in enumerate(evidence.ranks) if rank not in culprits]
    waiting = [known for known in rest if known.is_waiting or known.in_collective]
    timed_out, whom = sum(known.timed_out for known in waiting), "it" if len(culprits) == 1 else "them"
    if not waiting:
        return []
    if timed_out == len(waiting):
        return [f"{_count(timed_out)} timed out waiting for {whom}."]
    if not timed_out and all(known.lost_peer or known.answer for known in waiting):
        return [f"{_count(len(waiting))} then failed."]
    return [f"{_count(len(waiting))} {'was' if len(waiting) == 1 else 'were'} waiting for {whom}."]


def _who(culprits: Sequence[Suspect]) -> str:
    hosts = {suspect.host for suspect in culprits}
    ranks = _ranks([suspect.rank for suspect in culprits]).capitalize()
    return f"{ranks} on {_listed(sorted(filter(None, hosts)))}" if all(hosts) else ranks


def _where(conclusion: Conclusion, culprits: Sequence[Suspect]) -> str:
    places = list(dict.fromkeys(place(suspect.frame) for suspect in culprits if suspect.frame))
    if not places:
        return ""
    if conclusion.instead:
        return f"; the call is at {_listed(places)}"
    return f"; {'it is' if len(culprits) == 1 else 'they are'} in {_listed(places)}"


def _named(operation: Operation, evidence: Evidence) -> str:
    """As in "all_reduce 91204 of group mesh_dp"."""
    name, peer = operation.call.name, operation.call.peer
    if peer is None:
        return f"{_plain(name)} {operation.sequence or ''}{_of_group(operation.group, evidence)}".strip()
    members = evidence.members.get(operation.group, ())
    other = f"rank {members[peer]}" if peer < len(members) else "a peer"
    return f"a send to {other}" if name == "send" else f"a receive from {other}"


def _of_group(group: str, evidence: Evidence) -> str:
    return "" if group == DEFAULT_GROUP else f" of group {evidence.description(group) or group[:8]}"


def _called(operation: Operation, *, beside: Operation) -> str:
    """With as much as tells it from the other call."""
    call, other = operation.call, beside.call
    if call.name != other.name or not call.sizes:
        return _plain(call.name)
    if call.sizes != other.sizes or not call.dtypes:
        return f"{_plain(call.name)} on {list(call.sizes[0])}"
    return f"{_plain(call.name)} on {call.dtypes[0]}"


def _plain(name: str) -> str:
    return "barrier" if name == "all_reduce_barrier" else name.strip("_").removesuffix("_base")


def _ranks(ranks: Sequence[int]) -> str:
    """A count, where a list would be cut short."""
    listed = rank_list(sorted(ranks))
    return _count(len(ranks)) if listed.endswith("…") else listed


def _count(ranks: int) -> str:
    return f"{ranks:,} rank{'s' * (ranks != 1)}"


def _listed(items: Iterable[str]) -> str:
    *others, last = [*items] or [""]
    if len(others) >= _MOST_LISTED:
        others, last = others[: _MOST_LISTED - 1], f"{len(others) - _MOST_LISTED + 2:,} more"
    return f"{', '.join(others)} and {last}" if others else last
