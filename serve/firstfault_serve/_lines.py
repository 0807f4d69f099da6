"""A whole job as masked rows, for the page's reader. They are sent as JSON lines, in this order:

    {"names": [FILE], "rows": at most how many follow, "whole": false if some are left out}
    {"file": index, "text": rows joined by line feeds, "lines": [number], "ranks": [rank or -1]}    any number of these
    {"ends": [{"rank", "host", "time", "lines": [{"row": index in the job, "text", "time", "timed"}]}]}

Times are seconds since 1970, as if the logs were in UTC. A line that is not "timed" has the time of an earlier one.
"""

import json
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from firstfault.chunk import parsed_logs
from firstfault.chunk.rows import LogRows
from firstfault.normalise.carriers.numbered import NO_ORIGIN
from firstfault.normalise.job import normalise
from firstfault.normalise.lines import clean, readable
from firstfault.normalise.quote import quote
from firstfault.normalise.secrets import mask_rows
from firstfault.normalise.text import LogText, Origin
from firstfault.phrases import shortened
from firstfault.read.scan import cut_lines
from firstfault_serve._row_ranks import NO_RANK, RowRanks
from firstfault_serve._settings import MEGABYTE
from firstfault_serve._upload import Job

_BUDGET_BYTES = 256 * MEGABYTE  # a log of half this size is kept whole
_BATCH_ROWS = 2000
_OVERLAP_ROWS = 16  # a secret may run over several rows, and so from one batch into the next
_KEPT_ROWS = 200  # of each rank's end in each file; most of them may be stack frames
_END_ROWS = 8
_END_FILES = 3
_LONGEST_END_ROW = 300
_LONGEST_WRITER = 80


class _Batch(NamedTuple):
    rows: list[int]
    lines: list[int]
    plain: list[str]
    masked: list[str]


def records(job: Job) -> Iterator[bytes]:
    """Reads the job at once, and masks it as the records are asked for."""
    text = normalise(job.logs, budget=_BUDGET_BYTES)
    return (
        json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode(errors="replace") + b"\n"
        for record in _records(parsed_logs(text), text.whole)
    )


def _records(logs: list[LogRows], whole: bool) -> Iterator[dict[str, Any]]:
    yield {"names": [log.name for log in logs], "rows": sum(map(len, logs)), "whole": whole}
    sent = 0
    ends: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for file, log in enumerate(logs):
        row_ranks = RowRanks(log)
        last_rows: dict[int, deque[tuple[int, int, str]]] = defaultdict(lambda: deque(maxlen=_KEPT_ROWS))
        for start in range(0, len(log), _BATCH_ROWS):
            rows, lines, plain, masked = _batch(log.text, start)
            origins = list(map(log.text.origin, rows))
            ranks = row_ranks.of(rows, plain, origins)
            for index, (rank, row, text) in enumerate(zip(ranks, rows, masked, strict=True), sent):
                last_rows[rank].append((index, row, text))
            sent += len(rows)
            if rows:
                shown = "\n".join(map(_with_origin, masked, origins))
                yield {"file": file, "text": shown, "lines": lines, "ranks": ranks}
        for rank in last_rows.keys() - {NO_RANK}:
            ends[rank].append(_end(log, last_rows[rank]))
    yield {"ends": [_merged(rank, ends[rank]) for rank in sorted(ends)]}


def _batch(text: LogText, start: int) -> _Batch:
    around = np.arange(max(start - _OVERLAP_ROWS, 0), min(start + _BATCH_ROWS + _OVERLAP_ROWS, len(text)))
    rows: list[int] = []
    lines: list[int] = []
    plain: list[str] = []
    numbers = text.line_numbers(around).tolist()
    for row, line, raw in zip(around.tolist(), numbers, cut_lines(text.data, text.ends, around), strict=True):
        # A carriage return leaves an empty row before a progress bar, and one at the end of each line from Windows.
        if raw or (text.data[text.ends[row]] == ord("\n") and lines[-1:] != [line]):
            rows.append(row)
            lines.append(line)
            plain.append(readable(raw))
    own = slice(*np.searchsorted(rows, [start, start + _BATCH_ROWS]))
    return _Batch(rows[own], lines[own], plain[own], mask_rows(plain)[own])


def _with_origin(text: str, origin: Origin) -> str:
    """Puts back the time and the writer that came off with a carrier."""
    if origin == NO_ORIGIN:
        return text
    writer = _shown_writer(origin.cell or origin.pod or origin.node or origin.writer, origin.rank)
    prefix = f"{origin.time or ''} {writer}".strip()
    return f"{prefix} │ {text}" if prefix else text


@lru_cache(maxsize=4096)
def _shown_writer(name: str | None, rank: int | None) -> str:
    return quote(clean(f"{name or ''}{'' if rank is None else f' rank {rank}'}".strip()), _LONGEST_WRITER)


def _end(log: LogRows, rows: Sequence[tuple[int, int, str]]) -> dict[str, Any]:
    """A rank's last messages in one file."""
    lines: list[dict[str, Any]] = []
    for index, row, masked in reversed(rows):
        line = log.read_line(row)
        if line.text and line.indent < 2 and not line.text.startswith("frame #"):
            text = shortened(line.text if line.text in masked else masked, _LONGEST_END_ROW)
            lines.insert(0, {"row": index, "text": text, "time": log.time_near(row), "timed": line.time is not None})
            if len(lines) == _END_ROWS:
                break
    _, last, _ = rows[-1]
    return {"host": _shown_writer(log.process(last).location, None), "time": log.time_near(last), "lines": lines}


def _merged(rank: int, ends: list[dict[str, Any]]) -> dict[str, Any]:
    """A file without times comes last: standard error is often one, and holds the traceback."""
    ends = sorted(ends, key=lambda end: math.inf if end["time"] is None else end["time"])
    return {
        "rank": rank,
        "host": next((end["host"] for end in ends if end["host"]), None),
        "time": max((end["time"] for end in ends if end["time"] is not None), default=None),
        "lines": [line for end in ends[-_END_FILES:] for line in end["lines"]],
    }
