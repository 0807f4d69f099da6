"""Writes records as the plain lines that they stand for."""

import re
from array import array
from collections.abc import Iterable

import numpy as np

from firstfault.normalise.carriers.fields import SEVERITIES, Record
from firstfault.normalise.carriers.numbered import Lines, Origin
from firstfault.normalise.carriers.order import time_order
from firstfault.read.alarms import ALARM
from firstfault.read.times import shown_time

# '  File "a.py"', " 12%|█▏", "INFO loaded": no logger would call these errors.
_NO_ERROR = rb"  |\s*$|\s*\d+%\||.{0,60}?\b(?:INFO|DEBUG|WARNING)\b|.{0,200}?Warning: "
_PLAIN = Record("")
_FEWEST_TO_JUDGE = 4
_MOST_JUDGED = 100
_BYTES_PER_LINE = 16
_LINES_ALWAYS_KEPT = 32


def with_records(lines: Lines, records: Iterable[tuple[int, Record | bytes]], *, is_export: bool) -> Lines:
    """Takes each record, or stretch of plain lines, with the index of its line. Only an export's order is in doubt."""
    texts: list[bytes] = []
    times: list[str | None] = []
    levels: list[str | None] = []
    writers: list[Origin] = []
    sources = array("q")
    plain: list[bool] = []
    for index, record in records:
        text, time, level, writer = _PLAIN if isinstance(record, bytes) else record
        texts.append(record if isinstance(record, bytes) else _bounded(text.encode(errors="replace")))
        times.append(time)
        levels.append(level)
        writers.append(writer)
        sources.append(index)
        plain.append(isinstance(record, bytes))
    if is_export and not levels_are_own(texts, levels):
        levels = [None] * len(levels)
    order = time_order(texts, times) if is_export else np.arange(len(texts))
    if is_export and 2 * sum(text.endswith(b"\n") for text in texts) > len(texts) + sum(plain):
        order = np.array(_join_pieces(texts, writers, order.tolist()))
    for index, level in enumerate(levels):
        if not texts[index].endswith(b"\n"):
            texts[index] += b"\n"
        if level:
            texts[index] = b"%b %b" % (level.encode(), texts[index])

    def origin(position: int) -> Origin:
        index = int(order[position])
        time, level = times[index], levels[index]
        return writers[index]._replace(time=time and shown_time(time), severity=SEVERITIES.get(level or "", 0))

    ordered = list(map(texts.__getitem__, order))
    return lines.rewritten(ordered, np.asarray(sources)[order], origin, spread=np.array(plain)[order])


def levels_are_own(texts: list[bytes], levels: list[str | None]) -> bool:
    """A collector that reads a job's output line by line gives all of it one level, or all of stderr ERROR."""
    stated = [(text, level) for text, level in zip(texts, levels, strict=True) if level]
    if len(stated) >= _FEWEST_TO_JUDGE and len({level for _, level in stated}) == 1:
        return False
    errors = [text for text, level in stated if level == "ERROR"][:_MOST_JUDGED]
    if len(errors) >= _FEWEST_TO_JUDGE and 2 * sum(map(ALARM.is_in, errors)) < len(errors):
        return False
    no_error = re.compile(_NO_ERROR).match
    return not any(text.startswith(b'  File "') or (level == "ERROR" and no_error(text)) for text, level in stated)


def _join_pieces(texts: list[bytes], writers: list[Origin], order: list[int]) -> list[int]:
    """Docker cuts a long line into records, of which only the last has the line feed."""
    kept: list[int] = []
    pieces: dict[int, list[bytes]] = {}
    unfinished: dict[Origin, int] = {}
    for index in order:
        first = unfinished.pop(writers[index], index) if unfinished else index
        if first == index:
            kept.append(index)
        else:
            pieces.setdefault(first, [texts[first]]).append(texts[index])
        if not texts[index].endswith(b"\n"):
            unfinished[writers[index]] = first
    for first, parts in pieces.items():
        texts[first] = b"".join(parts)
    return kept


def _bounded(text: bytes) -> bytes:
    """Each line costs memory, so a record of very many tiny ones keeps its start and its end."""
    half = (_LINES_ALWAYS_KEPT + len(text) // _BYTES_PER_LINE) // 2
    if len(text) < _LINES_ALWAYS_KEPT or text.count(b"\n") <= 2 * half:
        return text
    return b"\n".join([*text.split(b"\n", half)[:-1], *text.rsplit(b"\n", half)[1:]])
