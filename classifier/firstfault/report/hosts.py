"""Finds the hosts that are first to fail more often than chance would have it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

_FALSE_ALARM_CHANCE = 0.01
"""For a whole report, if every host is as likely to fail as any other."""
_LEAST_EXCESS = 2
# "JOB 12 ON node7 CANCELLED" names the first node of the job, which did nothing wrong.
_BLAMELESS = {"process.cancelled", "scheduler.preempted", "scheduler.time_limit"}


class Host(NamedTuple):
    name: str
    labels: Counter[str]
    times_usual: float
    """Its failures over the mean of the hosts that are not unusual."""


def failures_by_host(hosts: Mapping[str, Counter[str]]) -> dict[str, Counter[str]]:
    """Slurm's "node7" is torchrun's "node7.cluster", and counts as one host with it."""
    merged: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, labels in sorted(hosts.items()):
        short = name.partition(".")[0]
        for label in sorted(labels.keys() - _BLAMELESS):
            merged[short if short in hosts else name][label] += labels[label]
    return dict(merged)


def unusual_hosts(hosts: Mapping[str, Counter[str]]) -> list[Host]:
    """Each host, from the worst down, is held against those after it, so that one bad host does not hide another."""
    ranked = sorted(hosts, key=lambda name: (-hosts[name].total(), name))
    failures = sum(labels.total() for labels in hosts.values())
    unusual: list[str] = []
    usual = 0.0
    for name in ranked[:-1]:
        count, peers = hosts[name].total(), len(ranked) - len(unusual) - 1
        mean = (failures - count) / peers
        chance = _binomial_tail(count, failures, 1 / (peers + 1)) * len(ranked)
        if count < _LEAST_EXCESS * mean or chance > _FALSE_ALARM_CHANCE:
            break
        unusual.append(name)
        failures, usual = failures - count, mean
    return [Host(name, hosts[name], hosts[name].total() / usual) for name in unusual]


def _binomial_tail(least: int, trials: int, chance: float) -> float:
    def log_chance_of(hits: int) -> float:
        ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(trials - hits + 1)
        return ways + hits * math.log(chance) + (trials - hits) * math.log1p(-chance)

    return sum(math.exp(log_chance_of(hits)) for hits in range(least, trials + 1))
