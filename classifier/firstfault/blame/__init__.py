"""Step 6: which rank held the others up, and which node is broken."""

from firstfault.blame.hangs import find_hang
from firstfault.blame.nodes import find_bad_nodes
from firstfault.blame.types import Blame
from firstfault.blame.warnings import silence_before_end, warnings_of
from firstfault.cause.fault import Verdict
from firstfault.timeline import Timeline

_AFTER_A_STALL = [
    "More time will not help: find out what the job was waiting for after its last step.",
    "Start it with `firstfault run --stall-after SECONDS`, which takes each process's stack and then ends a hang.",
]


def blame(timeline: Timeline, verdict: Verdict, silent_for: float | None) -> Blame:
    """`silent_for` is the seconds of silence for which the job was ended, if it was."""
    silence = silence_before_end(timeline, verdict)
    hang = find_hang(timeline, verdict, silent_for, stalled=silence is not None)
    hung_until_limit = silence and verdict.fault and verdict.fault.name == "scheduler.time_limit"
    nodes = find_bad_nodes(timeline, verdict, hang, stalled=silence is not None)
    return Blame(hang, nodes, warnings_of(timeline, silence), _AFTER_A_STALL if hung_until_limit else None)
