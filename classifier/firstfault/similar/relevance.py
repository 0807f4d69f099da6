"""The chance that a report of the corpus is on topic: the same problem, with a fix that suits this job.

It is a logistic regression, whose weights `scripts/fit_relevance.py` fits to judged pairs of logs and reports.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import mul
from pathlib import Path
from typing import NamedTuple

from firstfault.diagnosis import SimilarIssue
from firstfault.model.bundle import TextModel
from firstfault.model.guess import Guess
from firstfault.similar.reports import CorpusReport, Words, most_alike, spaced, words
from firstfault.similar.wording import subject

WEIGHTS = Path(__file__).with_name("relevance.json")

# One good link is most of the gain, so a further one must be surer.
_LEAST_FOR_THE_FIRST = 0.6
_LEAST_FOR_ANOTHER = 0.85
_FEWEST_WORDS = 0.1
_SHARE_OF_THE_NEAREST = 0.3
_VOTE_POWER = 4  # so that one close report outvotes many distant ones


class Situation(NamedTuple):
    advice: Sequence[str]
    """It was chosen from the message's facts and the traceback, so a fix that agrees with it fits them too."""
    libraries: Sequence[str] = ()
    """Those that the job is known to use."""


class Features(NamedTuple):
    beside_the_nearest: float
    """The message's likeness to this report's problem, as a share of its likeness to the nearest problem."""
    vote: float
    """The problem's share among the reports that are like the message."""
    problem_named: float
    title_named: float
    """The shares of the words in the problem's name, and in the title, that the message or the advice has."""
    same_label: bool
    generic: bool
    stopped: bool
    """The role of the message's label."""
    other_library: bool
    """It is about libraries that neither the message nor the traceback names."""
    helps_most: bool
    likeness_unless_some: float
    """Of the two messages. For a fix that helps only some, the situation counts and the wording does not."""
    agreement: float
    """Of the fix with the first line of advice, by their words."""
    agreement_if_some: float
    no_fix: bool
    one_cause_if_no_fix: float
    """The share of the problem's fixes that help most."""


class Weights(NamedTuple):
    bias: float
    features: dict[str, float]
    """In the order of `Features`."""
    reports: dict[str, float]
    """By URL, for the reports that have been judged: some suit most jobs with their message, and some few."""

    def chance(self, report: CorpusReport, features: Features) -> float:
        logit = self.bias + sum(map(mul, self.features.values(), features)) + self.reports.get(report.url, 0)
        return 1 / (1 + math.exp(-logit))


class Corpus:
    def __init__(self, model: TextModel) -> None:
        self._model = model
        self._report = cache(self._read)

    def on_topic(self, guess: Guess, situation: Situation) -> list[SimilarIssue]:
        return chosen(self.pairs(guess, situation), _weights())

    def pairs(self, guess: Guess, situation: Situation) -> Iterator[tuple[CorpusReport, Features]]:
        """The reports that may be on topic, each with what that is judged by."""
        problems = self._by_problem(guess)
        votes = [sum(cosine**_VOTE_POWER for _, cosine in reports) for reports in problems]
        all_votes = sum(votes)
        role = label.role if (label := self._model.taxonomy.get(guess.label)) else None
        about, in_use = subject(guess.masked), spaced(" ".join([guess.masked, *situation.libraries]))
        advised, said = words(" ".join(situation.advice[:1])), words(" ".join([guess.masked, *situation.advice]))
        for reports, vote in zip(problems, votes, strict=True):
            nearest, cosine = reports[0]
            named = _share(nearest.problem_words, said)
            of_problem = cosine / problems[0][0][1], vote / all_votes, named
            helped = [report.helps for report, _ in reports if report.fix]
            one_cause = (helped.count("most") + 0.5) / (len(helped) + 1)
            for report, likeness in reports:
                if report.helps == "few" or (report.subject not in (about, None) and report.only_for_its_subject):
                    continue
                agreement = _cosine(report.fix_words, advised)
                features = Features(
                    *of_problem,
                    title_named=_share(report.title_words, said),
                    same_label=report.label == guess.label,
                    generic=role == "generic",
                    stopped=role == "stop",
                    other_library=bool(report.stack) and not any(name in in_use for name in report.stack),
                    helps_most=report.helps == "most",
                    likeness_unless_some=0.0 if report.helps == "some" else likeness,
                    agreement=agreement,
                    agreement_if_some=agreement if report.helps == "some" else 0.0,
                    no_fix=not report.fix,
                    one_cause_if_no_fix=0.0 if report.fix else one_cause,
                )
                yield report, features

    def _by_problem(self, guess: Guess) -> list[list[tuple[CorpusReport, float]]]:
        """Each problem's reports with their cosines, nearest first."""
        floor = max(_FEWEST_WORDS, _SHARE_OF_THE_NEAREST * guess.nearest)
        problems = defaultdict(list)
        for entry, cosine in most_alike(guess.matches, floor):
            report = self._report(entry)
            problems[report.problem].append((report, cosine))
        return list(problems.values())

    def _read(self, entry: int) -> CorpusReport:
        return CorpusReport.of(self._model.corpus.records[entry], str(self._model.corpus.labels[entry]))


def chosen(pairs: Iterable[tuple[CorpusReport, Features]], weights: Weights) -> list[SimilarIssue]:
    """Best first. A report with no fix is shown alone, and only if none with a fix is likely to be on topic."""
    chances = ((weights.chance(report, features), report) for report, features in pairs)
    likely = sorted((each for each in chances if each[0] >= _LEAST_FOR_THE_FIRST), key=lambda each: -each[0])
    return [
        SimilarIssue(report.url, report.title, round(chance, 3), report.label, report.fix)
        for place, (chance, report) in enumerate([each for each in likely if each[1].fix] or likely[:1])
        if place == 0 or chance >= _LEAST_FOR_ANOTHER
    ]


@cache
def _weights() -> Weights:
    return Weights(**json.loads(WEIGHTS.read_bytes()))


def _share(part: Words, whole: Words) -> float:
    return len(part & whole) / (len(part) or 1)


def _cosine(first: Words, second: Words) -> float:
    return len(first & second) / math.sqrt(len(first) * len(second) or 1)
