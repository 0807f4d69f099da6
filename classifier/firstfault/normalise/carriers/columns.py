"""Learns the prefix that nearly every line of a log shares.

A prefix is a row of columns, each of one kind in a sample of lines. Lines that differ only in their numbers count
once, so that a thousand steps do not make "step" a prefix.
"""

import re
from collections import Counter
from functools import cache, cached_property
from itertools import takewhile

from firstfault.normalise.carriers.fields import LEVELS
from firstfault.normalise.lines import parse_line
from firstfault.read.alarms import ALARM
from firstfault.read.scan import sample_lines
from firstfault.read.times import TIME

_LEVEL = rf"(?:{'|'.join(sorted(LEVELS, key=len, reverse=True))})"
_TOKENS = {
    "time": rf"(?:[\[(<] ?{TIME}[\])>]|(?:[a-z]+=)?{TIME})(?::(?=\s))?".encode(),  # "[2025-03-04 10:00:00]"
    "level": rf"(?i:\[ ?{_LEVEL} *\]|(?:level=)?{_LEVEL}\b(?![=.-])):?".encode(),  # "INFO", "[error]"
    "[]": rb"\[[^\]\n]{0,200}\](?:<\w+>)?:?",  # "[pod/train-0/main]"
    "{}": rb'\{(?!["\'])[^}\n]{0,2000}\}:?',  # '{pod="train-0"}'
    "()": rb"\([^)\n]{0,200}\):?|<[^<>\n]{1,200}>:?",  # "(worker pid=12)", "<trainer>"
    "mark": rb"\|{1,2}|[,;](?=\S)|(?:[-=>:#~*]{1,3}|\xe2\x94[\x82\x83]|\xc2\xbb|\xe2\x80\xba)(?=\s)",  # "|", ">>", "│"
    "word": rb'[^\s|,;"\[{(][^\s|,;"]{0,200}(?:"[^"\n]{0,200}")?',  # "node7", 'app="a b"'
}
_KINDS = {
    **_TOKENS,
    "program": rb"[\w.-]{1,80} [A-Za-z/(][\w./@()-]{0,80}(?:\[\d+\])?:(?=\s|$)",  # "node7 python[123]:"
    "cell": rb"[^\t\n]{0,100}(?=\t)",  # "Run training", before a tab
}
# "[rank3]:", "3:", "[1,3]<stderr>:", "(Worker pid=12)", "node7:"; `parse_line` takes these from the row itself.
_PROCESS = rb"(?i)\W*rank(?:[ :=_]*\d.*)?|\[(?:default|\d+,)?\d+\].*|\d+:|\(.*pid=.*|\[PG .*|(?!python)[a-z\d.-]+\d:"
# "step", "loss=0.3", "12%", "3/50", "error:"
_PROGRESS = rb"(?i)\W*(?:step|epoch|iter\w*|loss|batch)\W*[\d/.]*\W*|\d+%.*|\d+/\d+|\w*(?:error|exception):?"
# "node7 kernel:", "[Sat Mar 14 02:45:18 2026]", "[ 1843.308145]", "2026-03-14T02:45:18,615771+00:00"
# A kernel's log is known by these.
_KERNELS = rb".* kernel:|\[[A-Z][a-z]{2} [A-Z][a-z]{2} [\d :]{16}\]|\[ *\d+\.\d{6}\]|[\d:T-]{19},\d{6}[+-][\d:]+"
_NAME = rb".*(?:\d|\w[-/_.=@]\w).*|std(?:out|err):?|[FP]"  # "train-0", not "loading"
_ID = rb"[\da-f-]{8,}|[\w-]*\d[\w-]*-[a-z\d]{5}"  # "3f9a1c2e", "train-7d9c-x8k2p"
_HAS_TIME = re.compile(rb":\d\d:|1\d{9}")  # "10:00:00", "1741082400"
_LABEL = rb".*\w[-/=]\w.*"  # "oom-test-0", which has an alarming word and is no message
# '{pod="a"}', "stderr", "node7 python[123]:": a carrier's, even where there is a single kind of line to judge by
_UNMISTAKABLE = rb'\{\w+=".*|std(?:out|err)|[FP]|\S+ \S+\[\d+\]:'
_DIGITS = b"0123456789"
_SAMPLED = 16
_SAMPLED_BYTES = 2400
_MOST_COLUMNS = 14
_MOST_BEFORE_TIME = 4
_FEWEST_WORDINGS = 4
_WORDINGS_TO_TRUST = 6
_ANY_TEXT = "x"


class Column:
    def __init__(self, kind: str, cells: dict[bytes, re.Match[bytes]]) -> None:
        self.kind = kind
        self.values = [found[found.lastindex or 0] for found in cells.values()]
        self.ends = {line: found.end() for line, found in cells.items()}

    @property
    def pattern(self) -> bytes:
        return re.escape(self.values[0]) if self.kind == "mark" else _KINDS[self.kind]

    def share(self, pattern: bytes) -> float:
        return sum(map(bool, map(re.compile(pattern).fullmatch, self.values))) / len(self.values)

    @cached_property
    def is_process(self) -> bool:
        return self.kind != "time" and self.share(_PROCESS) > 0.5

    @cached_property
    def gaps(self) -> list[int]:
        """The white space after the column, in the lines that go on."""
        rests = (line[end:] for line, end in self.ends.items())
        return [len(rest) - len(rest.lstrip(b" \t")) for rest in rests if rest.strip()]

    @property
    def is_padded(self) -> bool:
        return sum(gap <= 1 for gap in self.gaps) < 2

    @property
    def wraps_any_line(self) -> bool:
        """Whether blank or indented lines have the prefix too, as with no logger."""
        return not self.is_padded and (len(self.gaps) < len(self.ends) or max(self.gaps) >= min(self.gaps) + 2)

    @property
    def is_message(self) -> bool:
        """A carrier's words come back line after line, or are ids."""
        is_constant = len(set(self.values)) == 1
        if self.kind in ("time", "level", "mark"):
            return self.kind == "mark" and not is_constant
        if self.share(_PROGRESS) > 0.5 and not (is_constant and self.kind == "[]"):
            return True
        if self.share(_LABEL) < 1 and ALARM.is_in(b" ".join(self.values)):
            return True
        named = (value.partition(b" ")[0] for value in self.values) if self.kind == "program" else self.values
        wordings = {value.translate(None, _DIGITS) for value in named}
        is_varied = len(wordings) > 1 + len(self.values) // 3
        return (
            is_varied
            and self.share(_ID if self.kind in ("word", "cell", "program") else rb".*(?:\.\w+:\d+|=|pod/).*") < 1
        )

    @property
    def is_plain_word(self) -> bool:
        return self.kind == "word" and self.share(_NAME) < 1


def learn_prefix(data: bytes) -> list[Column]:
    """No columns, unless they are a carrier's. What the job's own logger prints stays in the row."""
    if not _may_share_a_start(data):
        return []
    sample = list(
        {line.translate(None, _DIGITS): line[:_SAMPLED_BYTES] for line in sample_lines(data, _SAMPLED)}.values()
    )
    columns: list[Column] = []
    ends = dict.fromkeys(sample, 0)
    needed = len(sample) - (len(sample) + 8) // 12  # a title, a closing remark
    while len(columns) < _MOST_COLUMNS and (column := _next_column(ends, needed, columns)):
        kinds = [each.kind for each in columns]
        is_same_time = kinds == ["time"] and columns[0].values[0].isdigit()  # Grafana gives it as a number first
        if column.kind in ("time", "level") and column.kind in kinds and not is_same_time:  # the job's own
            break
        if column.kind == "time" and len(kinds) - kinds.count("mark") > _MOST_BEFORE_TIME:
            break
        if column.kind in ("time", "program", "[]") and column.share(_KERNELS) > 0.9:
            return []
        is_guess = len(sample) < _FEWEST_WORDINGS and "time" in kinds and column.share(_UNMISTAKABLE) < 1
        if is_guess or column.is_message:
            break
        columns.append(column)
        ends = column.ends
        needed = needed if column.kind == "word" and "time" not in kinds else len(ends)
    hides_label = False  # srun's "3:" is read only at the very start of a row
    while columns and not _may_end(columns):
        is_label = columns.pop().share(rb"\d+:") == 1
        hides_label = is_label and bool(columns) and columns[-1].share(rb".*[)\]]") == 1  # not "job.sh: line 9:"
    return columns if columns and (hides_label or _is_a_carriers(columns)) else []


def _may_end(columns: list[Column]) -> bool:
    last = columns[-1]
    if last.is_process or 2 * len(last.gaps) <= len(last.ends) or (last.is_plain_word and len(set(last.values)) > 2):
        return False
    if last.wraps_any_line:
        return True
    # Otherwise a plain word may be the first of every message, unless a time or a bar follows it.
    loose = list(takewhile(lambda each: each.kind != "time" and each.values[0][:1] != b"|", reversed(columns)))
    is_pod_and_container = len(loose) == len(columns) == 2 and not columns[0].is_plain_word
    return (is_pod_and_container and last.values[0][-1:] != b":") or not any(each.is_plain_word for each in loose)


def _may_share_a_start(data: bytes) -> bool:
    """A quick look, which spares most logs the rest: do a few lines each have a time, or start as another does?"""
    offsets = {data.rfind(b"\n", 0, len(data) * part // 6 - 1) + 1 for part in range(1, 7)}
    starts = [data[offset : offset + 120].partition(b"\n")[0] for offset in offsets]
    if sum(not _HAS_TIME.search(start) for start in starts) <= 1:
        return True
    return (
        2 * len({b"".join(start.split(None, 1)[:1]).translate(None, _DIGITS)[:2] for start in starts})
        <= len(starts) + 1
    )


@cache
def _pattern(*kinds: str) -> re.Pattern[bytes]:
    return re.compile(b"[ \t]*(?:%b)" % b"|".join(b"(%b)" % _KINDS[kind] for kind in kinds))


def _next_column(ends: dict[bytes, int], needed: int, before: list[Column]) -> Column | None:
    def read(*kinds: str) -> Column | None:
        match = _pattern(*kinds).match
        cells = {line: found for line, end in ends.items() if (found := match(line, end))}
        group, count = Counter(found.lastindex or 0 for found in cells.values()).most_common(1)[0] if cells else (0, 0)
        agreeing = {line: found for line, found in cells.items() if found.lastindex == group}
        return Column(kinds[group - 1], agreeing) if count >= max(needed, 1) else None

    if before and before[-1].kind == "time" and (program := read("program")) and not program.is_message:
        return program
    token = read(*_TOKENS)
    if token and token.kind in ("time", "level", "mark"):
        return token
    return (all(b"\t" in line[end + 1 :] for line, end in ends.items()) and read("cell")) or token


def _is_a_carriers(columns: list[Column]) -> bool:
    kinds = [column.kind for column in columns]
    last = columns[-1]
    line, end = next(iter(last.ends.items()))
    is_known = parse_line(b"%b %b" % (line[:end], _ANY_TEXT.encode())).text == _ANY_TEXT
    if "level" in kinds:
        level = columns[kinds.index("level")]
        if is_known:
            return "time" in kinds[: kinds.index("level")] and any(b'  File "' in line for line in last.ends)
        return "time" in kinds and (last.wraps_any_line or len(set(level.values)) == 1)
    if "time" in kinds:
        return not is_known or last.wraps_any_line or len(last.values) >= _FEWEST_WORDINGS
    if last.kind == "word" and any(column.is_padded for column in columns):  # a table
        return False
    return (
        len(last.values) >= _FEWEST_WORDINGS
        if last.wraps_any_line
        else len(last.values) >= _WORDINGS_TO_TRUST and not is_known
    )
