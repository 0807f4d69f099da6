"""Fits the weights with which `firstfault.similar.relevance` scores a report, and measures the links that they give.

    python scripts/fit_relevance.py SET [--model DIR]

SET holds the logs of data/manifests/jobs-train.jsonl, from `firstfault fetch-logs`. The verdicts on pairs of a log
and a report are in data/manifests/similar-issues.jsonl. Each owner's logs are measured with weights fitted without
them. A link without a verdict is counted apart, and as no good link.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from firstfault import Classifier
from firstfault.model.guess import already_labelled
from firstfault.similar.known import SHOWN, KnownIssues
from firstfault.similar.relevance import WEIGHTS, Corpus, Features, Situation, Weights, chosen
from firstfault.similar.reports import CorpusReport
from firstfault_training._labelled_logs import labelled_logs, owner_of

VERDICTS = Path(__file__).parents[1] / "data" / "manifests" / "similar-issues.jsonl"
NEED_NO_LINK = ("code.exception", "process.cancelled")
FOLDS = 5
FEWEST_VERDICTS = 3  # for a weight of the report's own
REPORT_SCALE = 0.6  # shrinks those weights more than the features'


class Job(NamedTuple):
    owner: str
    label: str
    pairs: list[tuple[CorpusReport, Features]]
    verdicts: dict[str, bool]


def read_jobs(folder: Path, classifier: Classifier) -> list[Job]:
    rows = {row["name"]: row for row in map(json.loads, VERDICTS.read_text(encoding="utf-8").splitlines())}
    bundle, jobs = classifier.bundle, []
    known, corpus = KnownIssues(bundle), Corpus(bundle)
    for log in labelled_logs(folder):
        if not (row := rows.get(log.path.name)):
            continue
        diagnosis = classifier.classify_path(log.path)
        meaning = already_labelled(bundle, diagnosis.masked, diagnosis.label)
        situation = Situation(diagnosis.advice, diagnosis.libraries)
        pairs = list(corpus.pairs(meaning, situation)) if known.is_worth_looking_up(meaning) else []
        verdicts = dict.fromkeys(row["on_topic"], True) | dict.fromkeys(row["off_topic"], False)
        jobs.append(Job(owner_of(log.truth.source), log.truth.label, pairs, verdicts))
    return jobs


def fit(jobs: list[Job]) -> Weights:
    """A report that is judged for many logs counts less each time, so that the commonest faults do not decide alone."""
    judged = [
        (each.url, row, job.verdicts[each.url]) for job in jobs for each, row in job.pairs if each.url in job.verdicts
    ]
    urls, rows, verdicts = zip(*judged, strict=True)
    times = Counter(urls)
    often = [url for url, count in sorted(times.items()) if count >= FEWEST_VERDICTS]
    inputs = np.hstack([rows, REPORT_SCALE * (np.array(urls)[:, None] == often)])
    fitted = LogisticRegression(C=10, max_iter=1000).fit(inputs, verdicts, [times[url] ** -0.5 for url in urls])
    of_features, of_reports = np.split(fitted.coef_[0], [len(Features._fields)])
    return Weights(
        round(fitted.intercept_[0], 2),
        dict(zip(Features._fields, of_features.round(2).tolist(), strict=True)),
        dict(zip(often, (REPORT_SCALE * of_reports).round(2).tolist(), strict=True)),
    )


def measure(jobs: list[Job]) -> None:
    shown: Counter[bool | None] = Counter()
    linked = []
    for seen, unseen in GroupKFold(FOLDS).split(jobs, groups=[job.owner for job in jobs]):
        fitted = fit([jobs[at] for at in seen])
        for job in (jobs[at] for at in unseen):
            verdicts = [job.verdicts.get(issue.url) for issue in chosen(job.pairs, fitted)[:SHOWN]]
            shown.update(verdicts)
            linked += [] if job.label in NEED_NO_LINK else [any(verdicts)]
    judged = shown[True] + shown[False]
    print(f"links on topic: {shown[True] / judged:.2f} of {judged}; {shown[None]} more have no verdict")
    print(f"failures with a good link: {np.mean(linked):.2f} of {len(linked)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    jobs = read_jobs(arguments.set, Classifier(arguments.model))
    WEIGHTS.write_text(json.dumps(fit(jobs)._asdict(), indent=1) + "\n", encoding="utf-8")
    measure(jobs)


if __name__ == "__main__":
    main()
