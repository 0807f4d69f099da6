"""Composes jobs from labelled messages, and lays each out in one file or several."""

import io
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from firstfault.chunk import timeline_of
from firstfault.normalise.job import normalise
from firstfault.read.sources import Log
from firstfault.taxonomy import HARMLESS, NONE
from firstfault_training._compose.pools import Pools
from firstfault_training._compose.printer import Row
from firstfault_training._compose.scenarios import Scenario
from firstfault_training._labelled_logs import Truth
from firstfault_training._samples import Sample, sample_of

COMPOSED = "composed"

_ONE_PAGE_IN = 8
_PROSE = (
    "Training fails with an error after the upgrade",
    "I get a crash when I use more than one GPU.",
    "We would like a timeout option, since requests sometimes hang.",
    "Is it expected that the output is invalid for long prompts?",
    "- It cannot be reproduced on the older version.",
    "torch 2.6.0, CUDA 12.4, Ubuntu 22.04, installed from wheels",
    "Thanks for any help!",
)

Layout = Callable[[Row], str]


def in_one_file(row: Row) -> str:
    return "job.log"


def by_stream(row: Row) -> str:
    return "job.err" if row.is_error else "job.out"


def by_rank(row: Row) -> str:
    return "job.log" if row.rank is None else f"rank{row.rank}.log"


def composed_jobs(pools: Pools, seeds: range, *, with_pages: bool) -> Iterator[Sample]:
    """A ranker that never saw an issue takes every one for healthy, so without real ones it needs `with_pages`."""
    for seed in seeds:
        chance = random.Random(seed)
        scenario = Scenario(pools, chance)
        if with_pages and seed % _ONE_PAGE_IN == 0:
            truth = Truth(_page(scenario, pools, chance), source=f"{COMPOSED} {seed}")
            yield as_sample(truth.source, COMPOSED, scenario.out.rows, truth, in_one_file)
            continue
        truth = Truth(scenario.compose(), source=f"{COMPOSED} {seed}")
        layout = chance.choices((in_one_file, by_stream, by_rank), (80, 13, 7))[0]
        yield as_sample(truth.source, COMPOSED, scenario.out.rows, truth, layout)


def _page(scenario: Scenario, pools: Pools, chance: random.Random) -> str:
    """An issue: someone's words, and mostly a pasted error."""
    out, label = scenario.out, NONE
    out.say(f"{chance.choice(_PROSE)}\n\n### Describe the bug\n{chance.choice(_PROSE)}")
    if chance.random() < 0.8:
        fence = chance.choice(("```", "```", ""))
        out.say(f"{fence}\n{pools.text(HARMLESS, chance)}")
        if chance.random() < 0.85:
            label = scenario.end(chance.choice(("fault", "fault", "generic", "last_line", "waiting", "signal")))
        out.say(fence)
    out.say("\n".join(chance.sample(_PROSE, chance.randint(0, 3))))
    return label


def as_sample(name: str, origin: str, rows: Sequence[Row], truth: Truth, layout: Layout) -> Sample:
    files: defaultdict[str, list[Row]] = defaultdict(list)
    for row in [*rows, Row("-", None, is_error=True, is_cause=False)][: max(len(rows), 1)]:
        files[layout(row)].append(row)
    texts = {file: "".join(f"{row.text}\n" for row in own) + "-" * (not own[0].text) for file, own in files.items()}
    places = {file: [line for line, row in enumerate(own, 1) if row.is_cause] for file, own in files.items()}
    job = normalise(Log(file, io.BytesIO(text.encode(errors="replace"))) for file, text in sorted(texts.items()))
    truth = replace(truth, places={file: lines for file, lines in places.items() if lines})
    return sample_of(name, origin, timeline_of(job), truth, is_made=True)
