"""Reads all that a training run learns from into plain data."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from firstfault.cause.candidates import BARE_EXIT
from firstfault.chunk import timeline_of
from firstfault.taxonomy import ECHO_ROLES, HARMLESS, NONE, UNKNOWN, WRAPPER, Taxonomy
from firstfault_training._compose.jobs import composed_jobs
from firstfault_training._compose.pools import Pools
from firstfault_training._compose.variants import variants_of
from firstfault_training._examples import Example, build_dataset, example
from firstfault_training._labelled_logs import MADE_UP, labelled_logs
from firstfault_training._samples import Sample, sample_of
from firstfault_training._sources import Sources

log = logging.getLogger(__name__)

COMPOSED_JOBS = 8000
_ENOUGH_PAGES = 200
_VARIANTS = 4
_MULTI_RANK_VARIANTS = 8
_LONGEST_TO_VARY = 400_000
_HARMLESS_PER_LOG = 8
_SIGN_OFF = re.compile(r"finish|complet|done|success|runtime|total|\bend|elapsed", re.IGNORECASE)


@dataclass(frozen=True)
class Material:
    examples: list[Example]
    """Single messages, for the encoder and the heads."""
    labelled: list[Sample]
    made: list[Sample]
    """Variants of the labelled jobs, and composed ones. They train the ranker and measure nothing."""


def gather(sources: Sources, taxonomy: Taxonomy) -> Material:
    """Only a data folder with labelled jobs of its own trains a ranker."""
    examples = sources.examples()
    own_sets = [path.parent for path in sorted(sources.data.glob("*/labels.jsonl"))]
    pools = Pools(sources.corrected(examples), taxonomy) if own_sets or sources.calibration else None
    labelled: list[Sample] = []
    made: list[Sample] = []
    for folder in dict.fromkeys([*sources.logs, *sources.calibration, *own_sets]):
        log.info("reading %s", folder)
        for sample, variants in _read_set(folder, pools, taxonomy):
            examples += _examples_in(sample) if folder in sources.logs else []
            if pools and sample.truth.label not in sources.left_out:
                labelled.append(sample)
                made += variants
    pages = sum(bool(each.column("on_page").any()) for each in labelled)
    made += composed_jobs(pools, range(COMPOSED_JOBS), with_pages=pages < _ENOUGH_PAGES) if pools else []
    return Material(
        build_dataset(sources.corrected(_without_doubts(examples, taxonomy)), taxonomy).to_list(), labelled, made
    )


def _read_set(folder: Path, pools: Pools | None, taxonomy: Taxonomy) -> Iterator[tuple[Sample, list[Sample]]]:
    for each in labelled_logs(folder):
        name, text = each.path.name, each.text()
        truth = replace(each.truth, source=f"{MADE_UP}: {name}") if each.truth.source == MADE_UP else each.truth
        timeline = timeline_of(text)
        variants: list[Sample] = []
        if pools and len(text.logs) == 1 and not timeline.logs[0].is_page:
            (only,) = text.logs
            numbered_plainly = only.line_number(len(only) - 1) == only.data.count(b"\n")
            if numbered_plainly and len(only.data) < _LONGEST_TO_VARY:
                count = _MULTI_RANK_VARIANTS if truth.multi_rank else _VARIANTS
                plain = only.data.decode(errors="replace")
                variants += variants_of(name, plain, timeline, truth, pools, taxonomy, count)
        yield sample_of(name, folder.resolve().name, timeline, truth), variants


def _examples_in(sample: Sample) -> Iterator[Example]:
    """A failed job gives its cause, and a healthy one its plain alarming lines. Both give their ordinary output."""
    truth, column, is_report = sample.truth, sample.column, sample.is_report
    plain = (column("raised") + column("notice") + column("in_fence") == 0) & ~is_report & ~sample.states_cause
    labels: dict[int, str] = {}
    if truth.label == NONE and not truth.also:
        labels = dict.fromkeys(plain.nonzero()[0][-_HARMLESS_PER_LOG:].tolist(), HARMLESS)
    elif (best := sample.best_cause) is not None:
        before_cause = np.arange(len(plain)) < sample.states_cause.argmax()
        labels = dict.fromkeys((plain & before_cause & (column("alarming") == 0)).nonzero()[0].tolist(), HARMLESS)
        says_nothing = truth.label == UNKNOWN and (is_report[best] or column("raised")[best])
        labels[best] = WRAPPER if says_nothing or sample.readings[best] == BARE_EXIT else truth.label
    for at, label in labels.items():
        if label != HARMLESS or not _SIGN_OFF.search(sample.readings[at]):
            yield example(sample.readings[at], label, masked=sample.readings[at], source=truth.source)


def _without_doubts(examples: Sequence[Example], taxonomy: Taxonomy) -> list[Example]:
    """A real message has its whole job's label, which its own words may not bear out.

    So a fault that one job survived is no harmless wording, and "Aborted" is no shape error.
    """
    faults = {each["masked"] for each in examples if each["label"] != HARMLESS}
    says_little = {HARMLESS, WRAPPER, *(name for name, label in taxonomy.items() if label.role in ECHO_ROLES)}
    written = {
        each["masked"]: each["label"] for each in examples if not each["is_real"] and each["label"] in says_little
    }

    def is_doubtful(each: Example) -> bool:
        masked, label = each["masked"], each["label"]
        return written.get(masked, label) != label or (label == HARMLESS and masked in faults)

    return [each for each in examples if not (each["is_real"] and is_doubtful(each))]
