"""Cross-validates the ranker on whole real jobs, and fits the confidence to what it finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from firstfault.cause.candidates import QuickTier
from firstfault.cause.choice import Choice, choose
from firstfault.model.bundle import TextModel
from firstfault.model.guess import Guess, guess
from firstfault.model.heads import logit, softmax
from firstfault.model.index import Matches
from firstfault.model.lexical import Floats
from firstfault.model.ranker import Calibration
from firstfault.taxonomy import NONE, UNKNOWN
from firstfault_training._compose.jobs import COMPOSED
from firstfault_training._ensemble import Ensemble
from firstfault_training._labelled_logs import MADE_UP
from firstfault_training._lessons import features_of, lessons_of
from firstfault_training._material import Material
from firstfault_training._network import fit_network
from firstfault_training._samples import Sample
from firstfault_training._scoring import Answer, Score
from firstfault_training._text_model import as_linear
from firstfault_training._trees import fit_trees

EPOCHS = 14
_NETWORKS = 2
# Sites have faults of their own, which public logs lack. The confidence allows for this share of them.
_NEW_KINDS = 0.08
_NEVER = -50
_PROBES = 200
_DESIGNS = {"both": "logits", "network": "network_logits", "trees": "tree_logits"}
# Calling a failed job healthy is the worse mistake, so a job counts as healthy only from this chance on.
_LEAST_HEALTHY = 0.55

Scorer = Callable[[Floats, Floats], Floats]
"""Gives each message of a job its logit."""


@dataclass(frozen=True)
class Outcome:
    """One real job, as judged by models that never saw its source."""

    sample: Sample
    healthy: float
    choice: Choice | None
    inputs: list[float]
    inputs_if_new: list[float] | None = None
    """What they would be if the model had never heard of this kind of fault."""

    def answer(self, calibration: Calibration) -> Answer:
        truth, healthy = self.sample.truth, calibration.chance_healthy(self.healthy)
        if not self.choice or healthy >= calibration.least_healthy:
            return Answer(truth, NONE, healthy, is_cause=False)
        confidence = calibration.right.chance(self.inputs)
        return Answer(truth, self.choice.label, confidence, bool(self.sample.is_cause[self.choice.position]))


def outcomes_of(samples: Sequence[Sample], model: TextModel, scorer: Scorer) -> list[Outcome]:
    tier = QuickTier(model)

    def outcome(sample: Sample) -> Outcome:
        if not sample.readings:
            return Outcome(sample, 1.0, None, [])
        chances = softmax(
            np.append(scorer(features_of(sample, tier)[0], sample.relations.astype(np.float32)), np.float32(0))
        )
        choice = choose(chances[:-1], lambda at: guess(model, sample.readings[at], sample.contexts[at]))
        on_page, healthy = bool(sample.column("on_page")[choice.position]), float(chances[-1])
        inputs = choice.confidence_inputs(model, healthy, on_page=on_page)
        label = model.taxonomy.get(choice.label)
        if choice.label != sample.truth.label or choice.label == UNKNOWN or not label or label.role != "fault":
            return Outcome(sample, healthy, choice, inputs)
        new = choose(chances[:-1], lambda at: _guess_without(model, sample, at, choice.label))
        return Outcome(sample, healthy, choice, inputs, new.confidence_inputs(model, healthy, on_page=on_page))

    return [outcome(sample) for sample in samples]


def _guess_without(model: TextModel, sample: Sample, position: int, label: str) -> Guess:
    never = np.where(np.array(model.classes) == label, _NEVER, 0).astype(np.float32)
    lexical = replace(model.lexical, bias=model.lexical.bias + never)
    blind = replace(model, lexical=lexical, thresholds=replace(model.thresholds, head=0))
    meaning = guess(blind, sample.readings[position], sample.contexts[position])
    others = model.corpus.labels[meaning.matches.entries] != label
    return replace(meaning, matches=Matches(*(column[others] for column in meaning.matches)))


def calibrate(outcomes: Sequence[Outcome]) -> Calibration:
    """Jobs that labellers could call either healthy or failed say nothing about health."""
    outcomes = [each for each in outcomes if not each.sample.truth.source.startswith(MADE_UP)] or outcomes
    clear = [each for each in outcomes if (each.sample.truth.label == NONE) == each.sample.truth.accepts(NONE)]
    healthy = LogisticRegression().fit(
        [[logit(each.healthy)] for each in clear], [each.sample.truth.label == NONE for each in clear]
    )
    failed = [
        each for each in outcomes if each.choice and as_linear(healthy).chance([logit(each.healthy)]) < _LEAST_HEALTHY
    ]
    new = [each.inputs_if_new for each in failed if each.inputs_if_new]
    right = LogisticRegression(max_iter=1000).fit(
        [each.inputs for each in failed] + new,
        [bool(each.choice and each.sample.truth.accepts(each.choice.label)) for each in failed] + [False] * len(new),
        [1.0] * len(failed) + [_NEW_KINDS * len(failed) / len(new) for _ in new],
    )
    return Calibration(as_linear(healthy), as_linear(right), _LEAST_HEALTHY)


def fit_ranker(
    material: Material, models: Sequence[TextModel], path: Path, processes: int
) -> tuple[Calibration, dict[str, Any]]:
    """`models` are the text models of the folds. Writes the ranker, and gives what the manifest says of it."""
    samples, lessons = zip(*lessons_of([*material.labelled, *material.made], models), strict=True)
    folds = [None if each.origin == COMPOSED else each.fold for each in samples]
    parts = [[each for each, own in zip(lessons, folds, strict=True) if own != fold] for fold in range(len(models))]
    networks = [delayed(fit_network)(each, EPOCHS, seed) for seed, each in enumerate([*parts, *[lessons] * _NETWORKS])]
    fitted = Parallel(processes)([*networks, *(delayed(fit_trees)(each) for each in (*parts, lessons))])
    trees = fitted[len(networks) :]
    Ensemble(fitted[len(parts) : len(networks)], trees[-1]).export(path, lessons[:: len(lessons) // _PROBES + 1])

    trials = [Ensemble([fitted[fold]], trees[fold]) for fold in range(len(parts))]

    def cross_validated(design: str) -> list[Outcome]:
        unseen = ([each for each in material.labelled if each.fold == fold] for fold in range(len(parts)))
        judged = map(outcomes_of, unseen, models, (getattr(each, _DESIGNS[design]) for each in trials))
        return [outcome for outcomes in judged for outcome in outcomes]

    outcomes = {design: cross_validated(design) for design in _DESIGNS}
    figures = {design: _figures(each) for design, each in outcomes.items()}
    about = {"made_jobs": len(material.made), "cross_validated": figures.pop("both"), "alone": figures}
    return calibrate(outcomes["both"]), about


def _figures(outcomes: Sequence[Outcome]) -> dict[str, dict[str, str]]:
    calibration = calibrate(outcomes)
    answers: dict[str, list[Answer]] = {}
    for outcome in outcomes:
        answers.setdefault(outcome.sample.origin, []).append(outcome.answer(calibration))
    return {name: Score(name, own).figures() for name, own in answers.items()}
