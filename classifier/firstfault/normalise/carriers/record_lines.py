"""Records of one line each, in JSON or logfmt: a whole log of them, or a few among plain lines."""

import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

import numpy as np

from firstfault.normalise.carriers.fields import Fields, Record, flattened, layout_of, learn_message_key, record_of
from firstfault.normalise.carriers.numbered import Lines
from firstfault.normalise.carriers.records import with_records
from firstfault.read.scan import LinePattern, sample_lines

_PAIR = r'([\w.@/-]+)=("[^"\\]*(?:\\.[^"\\]*)*"|[^\s"]*)'  # level=error, msg="no space"
_SAMPLED = 16
_decode = json.JSONDecoder(strict=False).decode


def unpack_records(lines: Lines) -> Lines:
    data = lines.data
    sampled = sample_lines(data, _SAMPLED)
    samples = [fields for row in sampled if (fields := fields_in(row))]
    is_export = 2 * len(samples) > len(sampled)
    key = learn_message_key(samples) if is_export else None
    is_export = is_export and any(record_of(fields, key) for fields in samples)
    ends = np.flatnonzero(np.frombuffer(data, dtype=np.uint8) == ord("\n"))
    suspects = range(len(ends)) if is_export else dict.fromkeys(_with_message().lines(data, ends).tolist())

    def records() -> Iterator[tuple[int, Record | bytes]]:
        reached, following = 0, 0  # the offset and the index of the first line not yet given
        for index in suspects:
            start, end = int(ends[index - 1]) + 1 if index else 0, int(ends[index])
            if not (fields := fields_in(data[start:end])):
                continue
            layout = layout_of(tuple(fields))
            if (layout.has_samples and not layout.is_of_a_log(fields, key)) or not (
                record := layout.record(fields, key)
            ):
                continue
            if start > reached:
                yield following, data[reached:start]
            yield index, record
            reached, following = end + 1, index + 1
        if 0 < reached < len(data):
            yield following, data[reached:]

    first = next(found := records(), None)
    return with_records(lines, chain([first], found), is_export=is_export) if first else lines


@cache
def _with_message() -> LinePattern:
    """Matches '{"msg": "a"}' and 'level=info msg=a', and few lines of metrics."""
    return LinePattern(
        r'(?:message|msg|log|text|payload|event|line|body|data|raw|err|error|exc\w*|trace\w*|stack)(?:" ?:|=)'
    )


def fields_in(row: bytes) -> Fields | None:
    try:
        if row.startswith((b'{"', b'{ "')):
            return flattened(_decode(row.rstrip(b", ").decode(errors="replace")))
        if b"=" in row and _logfmt().fullmatch(row):
            return pairs_in(row.decode(errors="replace"))
    except (ValueError, RecursionError):
        pass
    return None


@cache
def _logfmt() -> re.Pattern[bytes]:
    """Matches 'level=error msg="no space" free=0'."""
    return re.compile(rb"(?=(?:.* )?(?:msg|message|log|line|event)=)%b(?: +%b)+\s*" % (_PAIR.encode(), _PAIR.encode()))


def pairs_in(text: str) -> Fields:
    return {key: _unquoted(value) if value.startswith('"') else value for key, value in re.findall(_PAIR, text)}


def _unquoted(value: str) -> str:
    try:
        return str(_decode(value.replace("\\x1b", "\\u001b"))) if "\\" in value else value[1:-1]
    except ValueError:  # Go has more escapes than JSON
        return value[1:-1].replace("\\n", "\n").replace('\\"', '"')
