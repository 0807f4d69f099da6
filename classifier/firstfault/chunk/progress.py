"""Reads a job's step counters."""

import re
from collections.abc import Iterator
from functools import cache

from firstfault.normalise.job import JobText
from firstfault.normalise.text import LogText
from firstfault.read.scan import LinePattern, Offsets, cut_lines

STEPS_OF_LIFE = 4
"""This many steps show that a job went on. Fewer may be other ranks' last output."""
MANY_STEPS = 64
"""Steps are counted up to here; more tell no more."""

_COUNTER = re.compile(
    # "step 40", "Epoch: 3"
    rb"(?i:(?P<epoch>epoch)|(?P<step>step|iter|batch))\w{0,5}['\"]?[ :=\[#]+(?P<count>\d{1,15})[\d.]*"
    rb"|(?P<done>\d{1,15})/\d+"  # " 12%|█▏ | 6/50 [00:02<00:09, 4.80it/s]"
)
# In a traceback: "    loss = step(batch[0])"
_SOURCE = re.compile(rb'File "|^(?:\[\w+\]: ?)?    [a-z_].*[=(]')
_LAST_ROWS = 2000
_ROW_BYTES = 300


@cache
def progress_pattern() -> LinePattern:
    """Matches "step 40 | loss 2.31", "6/50 [00:02<00:09, 4.80it/s]" and '"POST /v1/completions HTTP/1.1" 200'."""
    return LinePattern(
        r"it/s|s/it|s/step|loss['\"]?[:= ]+\d|(?:step|epoch|iter|iteration|batch)['\"]?[ :=\[#]+\d|tokens/s"
        r"|HTTP/1.1\" [24]"
    )


def shows_progress(raw: bytes) -> bool:
    return progress_pattern().is_in(raw)


def steps_between(log: LogText, first: int, last: int, seen: set[bytes] | None = None) -> int:
    """Counts the rows between two. Ranks that report one step, or redraw one bar, count once, as do steps in `seen`."""
    if (last := min(last, len(log))) - first < 2:
        return 0
    start = log.start(first + 1)
    offsets = progress_pattern().first_offsets(log.data[start : log.start(last)], MANY_STEPS)
    seen = set() if seen is None else seen
    steps = 0
    for offset in offsets if len(offsets) < MANY_STEPS else ():
        raw = log.raw(log.row_at(start + offset))[:_ROW_BYTES]
        step = b"|".join(found[0] for found in _COUNTER.finditer(raw)) or raw
        steps += step not in seen and not _SOURCE.search(raw)
        seen.add(step)
        if steps > STEPS_OF_LIFE:
            break
    return steps if steps <= STEPS_OF_LIFE and len(offsets) < MANY_STEPS else len(offsets)


def furthest_step(job: JobText) -> tuple[int, ...]:
    """The highest epoch, step and bar position in the last rows of progress; without any, their number."""
    rows = [row for log in job.logs for row in _last_progress(log)]
    highest = dict.fromkeys(("epoch", "step", "done"), 0)
    for found in _COUNTER.finditer(b"\n".join(rows)):
        kind = next(kind for kind in highest if found[kind])
        highest[kind] = max(highest[kind], int(found["count"] or found["done"]))
    return (*highest.values(), 0 if any(highest.values()) else len(rows) // STEPS_OF_LIFE)


def _last_progress(log: LogText) -> Iterator[bytes]:
    yield from cut_lines(log.data, log.ends, last_progress_rows(log))


def last_progress_rows(log: LogText) -> Offsets:
    return progress_pattern().lines(log.data, log.ends)[-_LAST_ROWS:]
