"""Runs the dialects' rules over a log."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from firstfault.chunk.rows import LogRows
from firstfault.dialects import dialects
from firstfault.dialects.base import Rule
from firstfault.read.scanner import Scanner
from firstfault.timeline.events import Event, Tie


@cache
def _rules() -> list[Rule]:
    return [rule for dialect in dialects() for rule in dialect.rules]


@cache
def rule_signs() -> Scanner:
    """Finds the signs of all rules in one pass."""
    return Scanner([rule.sign.encode() for rule in _rules()], 0, literal=True)


def apply_rules(log: LogRows) -> Iterator[Event | Tie]:
    ends_by_rule: defaultdict[int, list[int]] = defaultdict(list)
    rule_signs().scan(log.data, lambda position, _start, end, _flags, _context: ends_by_rule[position].append(end - 1))
    for position, ends in ends_by_rule.items():
        rule = _rules()[position]
        if len(ends) > rule.most:
            ends = ends[: rule.most - rule.most // 2] + ends[len(ends) - rule.most // 2 :]
        for row in dict.fromkeys(log.text.ends.searchsorted(ends).tolist()):
            if found := rule.compiled.search(log.line(row).text):
                yield from rule.read(log, row, found)
