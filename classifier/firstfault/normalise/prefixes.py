"""Takes a line's prefixes off and reads them: those of loggers, and those that the dialects know."""

import re
from functools import cache
from itertools import compress, count
from typing import Any, NamedTuple

from firstfault.dialects import dialects
from firstfault.dialects.base import process_named
from firstfault.timeline.process import ERROR, FATAL, INFO, UNKNOWN_PROCESS, WARNING, Line

_LEVEL = r"DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRITICAL|FATAL"
LOGGERS = {
    "[2025-05-24 11:11:33,120]": (
        r"\[?(?P<time>(?:\d{2,4}[-/](?:\d\d|[A-Z][a-z]{2})(?:[-/]\d{2,4})?[ T_-])?\d\d:\d\d:\d\d(?:[.,]\d+)?)"
        r"(?:Z|[+-]\d\d:?\d\d| UTC| [AP]M)?\]?:?"
    ),
    "ERROR:root:": rf"\[? ?(?P<level>{_LEVEL}) *(?:\]:?|:(?:root:|[A-Za-z_][\w.]*:(?! ))|:|(?= ))",
    "[error]": r"\[(?P<level>debug|info|warn(?:ing)?|error|critical|fatal|[DIWE]) *\]:?",
    "[launch.py:315:sigkill_handler]": (
        r"\[?[\w./-]{1,200}\.(?:py|cc|cpp|h|cu|rs):\d+(?::\w+)?(?:\]| --?(?= )|(?= NCCL))"
    ),
    "trainer - INFO -": (
        rf"[\w.]{{1,80}}+(?=(?: +[-|] +|: \[| )(?:{_LEVEL})\b)(?<!NCCL)(?<!UCX)|(?<=[-|] )[\w.:<>]{{1,80}} -(?= )"
    ),
    "[trainer]": r"\[[A-Za-z_][\w.:/-]{0,80}\]:?",
    "|": r"(?:[|>│]|-(?<!^-))(?= |$)|`{1,3}(?=[ \w\[])",
}
_WARNING = re.compile(r"\w*Warning: |wandb: WARNING|UCX +WARN")  # "UserWarning: ..."
_SEVERITIES = {"D": INFO, "I": INFO, "N": INFO, "W": WARNING, "E": ERROR, "C": FATAL, "F": FATAL}


class _Grammar(NamedTuple):
    prefix: re.Pattern[str]
    fields: list[str]
    """The name of each group."""
    cut_ins: dict[str, str]
    mentions: dict[str, str]


@cache
def _grammar() -> _Grammar:
    leads = "|".join(pattern for dialect in dialects() for pattern in dialect.leads.values())
    prefixes = "|".join([*(pattern for each in dialects() for pattern in each.prefixes.values()), *LOGGERS.values()])
    whole = rf"(?:(?:{leads}) ?)?(?: {{0,12}}+(?:{prefixes}) ?){{0,16}}"
    return _Grammar(
        re.compile(re.sub(r"\?P<\w+>", "", whole)),  # several patterns use one name
        re.findall(r"\?P<(\w+)>", whole),
        {sign: pattern for dialect in dialects() for sign, pattern in dialect.cut_ins.items()},
        {sign: pattern for dialect in dialects() for sign, pattern in dialect.mentions.items()},
    )


def split_prefix(text: str) -> Line:
    grammar = _grammar()
    prefix = grammar.prefix.match(text)
    assert prefix  # every part of the pattern is optional
    rest = text[prefix.end() :]
    message = rest.lstrip()
    shown, indent = message.rstrip("` ") if "`" in prefix[0] else message, len(rest) - len(message)
    line = _with_prefix(shown, indent, prefix, grammar.fields) if prefix.lastindex else Line(shown, indent)
    if line.severity < WARNING and "arn" in message[:40].lower() and _WARNING.match(message):
        line = line._replace(severity=WARNING)
    elif message.startswith("NCCL WARN"):  # NCCL has no higher level
        line = line._replace(severity=ERROR)
    if "ank" in message and line.process.rank is None:
        patterns = (pattern for sign, pattern in grammar.mentions.items() if sign in message)
        if named := next(filter(None, (re.search(pattern, message) for pattern in patterns)), None):
            line = line._replace(process=line.process._replace(rank=int(named["rank"])))
    return line


def cut_in(text: str) -> int:
    """Where another writer's line starts within this one, or 0: "loading[rank3]: Traceback ..."."""
    for sign, pattern in _grammar().cut_ins.items():
        if sign in text and (found := re.search(pattern, text)):
            return found.start()
    return 0


def _with_prefix(text: str, indent: int, prefix: re.Match[str], fields: list[str]) -> Line:
    values = prefix.groups()
    # Where prefixes are stacked, the one nearest the message is its writer's own.
    groups = sorted(compress(count(1), values), key=prefix.start)
    found: dict[str, Any] = {fields[group - 1]: values[group - 1] for group in groups}
    tag, time, level = found.pop("tag", None), found.pop("time", None), found.pop("level", None)
    from_system = bool(found.pop("system", None))
    if glog := found.pop("glog_time", None):  # the month, the day and the clock: "314 03:31:02"
        time = f"{glog[:-11]:0>2}-{glog[-11:]}"
    if likely_rank := found.pop("likely_rank", None):
        found.setdefault("rank", likely_rank)
    process = process_named(found) if found else UNKNOWN_PROCESS
    return Line(text, indent, process, time, _SEVERITIES[level[0].upper()] if level else 0, tag, from_system)
