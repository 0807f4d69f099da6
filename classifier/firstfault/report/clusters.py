"""Groups the `unknown` failures by what their messages mean."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from firstfault.model.encoder import Encoder
from firstfault.normalise.mask import mask
from firstfault.report.fleet import Fault

MAX_FAULTS = 5000
_ALIKE = 0.65  # rewordings of one message mostly score over 0.7, and unrelated ones under 0.4


class Cluster(NamedTuple):
    faults: list[Fault]
    """The commonest first."""

    @property
    def jobs(self) -> int:
        return sum(fault.jobs for fault in self.faults)


def commonest_first(faults: Iterable[Fault]) -> list[Fault]:
    return sorted(faults, key=lambda fault: (-fault.jobs, fault.fingerprint))


def cluster(faults: Iterable[Fault], encoder: Encoder) -> list[Cluster]:
    """Each fault joins the likest of the commoner ones that lead a cluster, or leads its own: clusters cannot drift."""
    ranked = commonest_first(faults)[:MAX_FAULTS]
    vectors = np.array([encoder.embed(mask(fault.example.text)) for fault in ranked])
    leaders = np.zeros_like(vectors)
    clusters: list[Cluster] = []
    for fault, vector in zip(ranked, vectors, strict=True):
        likeness = leaders[: len(clusters)] @ vector
        if clusters and likeness.max() >= _ALIKE:
            clusters[likeness.argmax()].faults.append(fault)
        else:
            leaders[len(clusters)] = vector
            clusters.append(Cluster([fault]))
    return sorted(clusters, key=lambda each: -each.jobs)
