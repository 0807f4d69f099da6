"""Finds the ranks that held the others up, or left without a word."""

from firstfault.blame.types import Hang
from firstfault.cause.fault import Verdict
from firstfault.timeline import Timeline
from firstfault.timeline.waits import Stack, Unresponsive, Waiting


def find_hang(timeline: Timeline, verdict: Verdict, silent_for: float | None, *, stalled: bool) -> Hang:
    """`stalled` is whether the job's steps stopped long before it was ended."""
    fault = verdict.fault
    is_unexplained = fault and (fault.is_only_a_wrapper or fault.label.role in ("waiting", "deserted"))
    has_evidence = timeline.dumps or any(isinstance(each, Stack | Unresponsive | Waiting) for each in timeline.events)
    if not (is_unexplained or has_evidence or silent_for is not None):
        return Hang()
    from firstfault.blame.hangs.inquiry import Inquiry  # most jobs need none of it

    return Inquiry(timeline, verdict, silent_for, stalled).hang()
