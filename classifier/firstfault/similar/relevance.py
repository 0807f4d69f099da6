"""The chance that a report of the corpus is on topic: the same problem, with a fix that suits this job.

It is a logistic regression, whose weights `scripts/fit_relevance.py` fits to judged pairs of logs and reports.
"""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import mul
from pathlib import Path
from typing import NamedTuple

from firstfault.diagnosis import SimilarIssue
from firstfault.model.bundle import TextModel
from firstfault.model.guess import Guess
from firstfault.similar.reports import CorpusReport, most_alike, spaced, words
from firstfault.similar.wording import subject

WEIGHTS = Path(__file__).with_name("relevance.json")

# One good link is most of the gain, so a further one must be surer.
_LEAST_FOR_THE_FIRST = 0.55
_LEAST_FOR_ANOTHER = 0.8
_FEWEST_WORDS = 0.1
_SHARE_OF_THE_NEAREST = 0.3
_VOTE_POWER = 4  # so that one close report outvotes many distant ones


class Situation(NamedTuple):
    advice: Sequence[str]
    """It was chosen from the message's facts and the traceback, so a fix that agrees with it fits them too."""
    libraries: Sequence[str] = ()
    """Those that the job is known to use."""


class Features(NamedTuple):
    likeness: float
    """Of the message to the nearest report of the same problem."""
    vote: float
    """That problem's share among the reports that are like the message."""
    problem_named: float
    """The share of the words in the problem's name that the message or the advice has."""
    same_label: bool
    generic: bool
    """The message's label is the one for what has no narrower label."""
    other_subject: bool
    """The report is about another module, name or file."""
    helps_some: bool
    helps_few: bool
    no_fix: bool
    no_fix_one_cause: float
    """For a report with no fix: the share of its problem's fixes that help most."""
    agreement: float
    """Of the fix with the line of advice that is most like it."""
    other_library: bool
    """It is about libraries that neither the message nor the job names."""
    helps_some_of_other_library: bool


class Corpus:
    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._report = cache(
            lambda entry: CorpusReport.of(model.corpus.records[entry], str(model.corpus.labels[entry]))
        )

    def on_topic(self, guess: Guess, situation: Situation) -> list[SimilarIssue]:
        """Best first."""
        bias, weights = _weights()
        return chosen(
            [(_sigmoid(bias + sum(map(mul, weights, row))), each) for each, row in self.pairs(guess, situation)]
        )

    def pairs(self, guess: Guess, situation: Situation) -> list[tuple[CorpusReport, Features]]:
        """The reports that are like the message, each with what its relevance is judged by."""
        entries, cosines = guess.matches.entries, guess.matches.lexical
        floor = max(_FEWEST_WORDS, _SHARE_OF_THE_NEAREST * cosines.max(initial=0))
        by_problem: dict[str, list[tuple[CorpusReport, float]]] = defaultdict(list)
        for entry, cosine in most_alike(entries, cosines, floor):
            report = self._report(entry)
            by_problem[report.problem].append((report, cosine))
        votes = [sum(cosine**_VOTE_POWER for _, cosine in each) for each in by_problem.values()]

        label = self._model.taxonomy.get(guess.label)
        advice = [words(line) for line in situation.advice]
        said, in_use = words(guess.masked).union(*advice), spaced(" ".join([guess.masked, *situation.libraries]))
        about = subject(guess.masked)
        pairs = []
        for reports, vote in zip(by_problem.values(), votes, strict=True):
            nearest, cosine = reports[0]
            named = len(nearest.problem_words & said) / max(len(nearest.problem_words), 1)
            helped = [report.helps for report, _ in reports if report.fix]
            one_cause = (helped.count("most") + 0.5) / (len(helped) + 1)
            for report, _ in reports:
                other_library = bool(report.stack) and not any(name in in_use for name in report.stack)
                features = Features(
                    likeness=math.sqrt(cosine),
                    vote=vote / sum(votes),
                    problem_named=named,
                    same_label=report.label == guess.label,
                    generic=bool(label and label.role == "generic"),
                    other_subject=report.subject not in (about, None),
                    helps_some=report.helps == "some",
                    helps_few=report.helps == "few",
                    no_fix=not report.fix,
                    no_fix_one_cause=0.0 if report.fix else one_cause,
                    agreement=max((_cosine(report.fix_words, line) for line in advice), default=0.0),
                    other_library=other_library,
                    helps_some_of_other_library=report.helps == "some" and other_library,
                )
                pairs.append((report, features))
        return pairs


def chosen(chances: Sequence[tuple[float, CorpusReport]]) -> list[SimilarIssue]:
    best_first = sorted(chances, key=lambda each: -each[0])
    return [
        SimilarIssue(report.url, report.title, round(chance, 3), report.label, report.fix)
        for place, (chance, report) in enumerate(best_first)
        if chance >= (_LEAST_FOR_ANOTHER if place else _LEAST_FOR_THE_FIRST)
    ]


@cache
def _weights() -> tuple[float, list[float]]:
    fitted = json.loads(WEIGHTS.read_bytes())
    return fitted["bias"], [fitted[name] for name in Features._fields]


def _cosine(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)


def _sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
