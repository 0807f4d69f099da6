"""Times a look-up of similar issues among many imported ones.

    python benchmarks/imported_issues.py [--issues 100000]

The issues are the shipped corpus's messages, the popular ones repeated thousands of times as in a real tracker, with
some words changed.
"""

import argparse
import json
import os
import random
import statistics
import tempfile
import time

from firstfault import Classifier
from firstfault.model.bundle import Bundle
from firstfault.model.guess import guess
from firstfault.similar import imported
from firstfault.similar.imported import Origin, Report
from firstfault.similar.known import KnownIssues
from firstfault.similar.relevance import Situation

REPOSITORY = "https://github.com/example/tracker"
QUERIES = 500


def tracker(bundle: Bundle, messages: list[str], size: int, chance: random.Random) -> list[Report]:
    words = [word for message in messages for word in message.split()]
    popularity = [1 / (rank + 5) for rank in range(len(messages))]
    reports = []
    for number, entry in enumerate(chance.choices(range(len(messages)), popularity, k=size)):
        masked = " ".join(chance.choice(words) if chance.random() < 0.1 else word for word in messages[entry].split())
        label = str(bundle.corpus.labels[entry])
        reports.append(Report(f"{REPOSITORY}/issues/{number}", masked[:80], masked, label))
    return reports


def milliseconds(bundle: Bundle, known: KnownIssues, queries: list[str]) -> tuple[list[float], list[bool]]:
    """Also whether an imported issue came first, for each query that found any."""
    times, imported_first = [], []
    for masked in queries:
        meaning = guess(bundle, masked)
        start = time.perf_counter()
        found = known.similar_to(meaning, Situation([]))
        times.append(1000 * (time.perf_counter() - start))
        imported_first += [issue.url.startswith(REPOSITORY) for issue in found[:1]]
    return times, imported_first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--issues", type=int, default=100_000)
    size = parser.parse_args().issues
    chance = random.Random(0)
    bundle = Classifier().bundle
    known = KnownIssues(bundle)
    reports = tracker(bundle, [json.loads(record)["masked"] for record in bundle.corpus.records], size, chance)
    queries = [report.masked for report in chance.choices(reports, k=QUERIES)]
    print(f"none imported: median {statistics.median(milliseconds(bundle, known, queries)[0]):.2f} ms a query")

    start = time.perf_counter()
    imported.save(Origin(REPOSITORY, private=False, updated=None), reports, bundle)
    megabytes = imported.path_for(REPOSITORY).stat().st_size / 1e6
    print(f"{size:,} imported: indexed in {time.perf_counter() - start:.1f} s, {megabytes:.0f} MB")
    times, imported_first = milliseconds(bundle, known, queries)
    print(f"  first query, which opens the index: {times[0]:.1f} ms")
    print(f"  median {statistics.median(times):.2f} ms a query, 99th percentile ", end="")
    print(f"{statistics.quantiles(times, n=100)[-1]:.2f} ms    target <= 10 ms")
    print(f"  an imported duplicate comes first in {statistics.mean(imported_first):.3f} of the answers")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["FIRSTFAULT_HOME"]:
        main()
