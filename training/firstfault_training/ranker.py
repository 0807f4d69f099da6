"""Fits the forests that choose the cause, and calibrates them on whole real jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from firstfault.cause.features import FEATURES
from firstfault.cause.verdict import Ranking
from firstfault.errors import BundleError
from firstfault.model.bundle import Ranker
from firstfault.model.heads import Forest, Linear, sigmoid
from firstfault.model.lexical import Floats
from firstfault_training.rows import NO_LESSON, features, field
from firstfault_training.text_model import as_linear

_FOLDS = 5
_COMPOSED_WEIGHT = 0.3
_DEPTH = 5

# What is known beforehand keeps the forests from learning the accidents of a few hundred jobs.
_RISES = (
    "is_exception",
    "is_alarm",
    "uncaught",
    "is_first_to_exit",
    "has_excepthook",
    "strength",
    "is_fenced",
    "awaited_later",
)
_FALLS = (
    "warned_of",
    "harmless",
    "finished",
    "in_background",
    "progress_after",
    "ordinary_after",
    "episode",
    "restart_after",
    "is_title",
)
_FATAL_TRENDS = {
    **dict.fromkeys((*_RISES, "exit_after", "is_exit"), 1),
    **dict.fromkeys(
        (
            *_FALLS,
            "finished_after",
            "finished_before",
            "finished_elsewhere",
            "logged",
            "occurrences",
            "survived_alike",
            "survived_others",
        ),
        -1,
    ),
}
_CAUSE_TRENDS = {
    **dict.fromkeys((*_RISES, "lead", "fault", "platform", "is_silent_death", "chance", "claim"), 1),
    **dict.fromkeys((*_FALLS, "wrapper", "fault_before", "generic_before", "death_in_later_episode"), -1),
    **dict.fromkeys(("accounted_for", "claim_behind_best", "is_abort", "lived_to_wait", "outlived"), -1),
}


@dataclass(frozen=True)
class Outcome:
    """One real job, ranked by forests that never saw its source."""

    ranking: Ranking
    rows: Floats

    def of_first(self, name: str) -> float:
        return float(field(self.rows, name)[self.ranking.first])

    def failed(self, calibrator: Linear) -> float:
        return calibrator.chance(self.ranking.failed_inputs(self.of_first("guess_harmless")))

    def right_inputs(self, failed: float) -> list[float]:
        return self.ranking.right_inputs(failed, self.of_first("guess_chance"), self.of_first("guess_nearest"))

    def is_right(self, calibrator: Linear) -> bool:
        return bool(self.of_first("guess_is_right" if self.failed(calibrator) >= 0.5 else "none_is_right"))


def fit_ranker(real: dict[str, Floats], composed: Floats) -> tuple[Ranker, dict[str, list[Outcome]]]:
    """Also returns each set's cross-validated outcomes."""
    outcomes = cross_validate(real, composed)
    every = [outcome for each in outcomes.values() for outcome in each]
    clear = [each for each in every if each.of_first("job_failed") != each.of_first("none_is_right")]
    failed = _calibrator(
        [each.ranking.failed_inputs(each.of_first("guess_harmless")) for each in clear],
        [each.of_first("job_failed") for each in clear],
    )
    failures = [each for each in every if each.failed(failed) >= 0.5]
    right = _calibrator(
        [each.right_inputs(each.failed(failed)) for each in failures],
        [each.of_first("guess_is_right") for each in failures],
    )
    return Ranker(*_forests(np.vstack(list(real.values())), composed), failed, right), outcomes


def cross_validate(real: dict[str, Floats], composed: Floats) -> dict[str, list[Outcome]]:
    rows = np.vstack(list(real.values()))
    sets = np.repeat(np.arange(len(real)), [len(each) for each in real.values()])
    fatal, cause = np.zeros((2, len(rows)), dtype=np.float32)
    sources = field(rows, "source") * len(real) + sets
    for seen, unseen in GroupKFold(_FOLDS).split(rows, groups=sources):
        fatal[unseen], cause[unseen] = (
            sigmoid(each.logits(features(rows[unseen]))) for each in _forests(rows[seen], composed)
        )
    return {
        name: list(_outcomes(rows[sets == each], fatal[sets == each], cause[sets == each]))
        for each, name in enumerate(real)
    }


def _outcomes(rows: Floats, fatal: Floats, cause: Floats) -> Iterator[Outcome]:
    for job in np.unique(field(rows, "job")):
        own = field(rows, "job") == job
        labels = field(rows[own], "quick_label").tolist()
        yield Outcome(Ranking.of_scores(features(rows[own]), labels, fatal[own], cause[own]), rows[own])


def _calibrator(inputs: Sequence[Sequence[float]], targets: Sequence[float]) -> Linear:
    return as_linear(LogisticRegression(C=1.0, max_iter=1000).fit(inputs, targets))


def _forests(real: Floats, composed: Floats) -> tuple[Forest, Forest]:
    rows = np.vstack([real, composed])
    # Each job has the same say, however many events it has.
    starts = np.flatnonzero(np.diff(field(rows, "job"), prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    # A job's own log is what the product is for, so it counts for more than an issue.
    by_source = np.append(np.where(field(real, "is_page"), 1, 2), np.full(len(composed), _COMPOSED_WEIGHT))
    weights = np.repeat(np.minimum(1, 4 / sizes), sizes) * by_source
    return _forest(rows, "is_fatal", weights, _FATAL_TRENDS), _forest(rows, "is_cause", weights, _CAUSE_TRENDS)


def _forest(rows: Floats, target: str, weights: Floats, trends: dict[str, int]) -> Forest:
    taught = field(rows, target) != NO_LESSON
    inputs = features(rows[taught])
    fitted = HistGradientBoostingClassifier(
        max_iter=180,
        learning_rate=0.06,
        max_depth=_DEPTH,
        max_leaf_nodes=16,
        max_features=0.2,
        max_bins=48,
        l2_regularization=2.0,
        monotonic_cst=[trends.get(name, 0) for name in FEATURES],
        early_stopping=False,
        random_state=0,
    ).fit(inputs, field(rows[taught], target), weights[taught])
    forest = _as_arrays(fitted)
    if np.abs(forest.logits(inputs[:500]) - fitted.decision_function(inputs[:500])).mean() > 0.01:
        raise BundleError("this release of scikit-learn stores its trees in a way that the export does not know")
    return forest


def _as_arrays(fitted: HistGradientBoostingClassifier) -> Forest:
    roots: list[int] = []
    nodes: list[tuple[int, float, int, float]] = []
    for (tree,) in fitted._predictors:
        roots.append(len(nodes))
        queue = [tree.nodes[0]]
        for node in queue:
            if node["is_leaf"]:
                nodes.append(
                    (0, np.inf, len(nodes), node["value"] + fitted._baseline_prediction.item() / fitted.n_iter_)
                )
            else:
                nodes.append((node["feature_idx"], node["num_threshold"], roots[-1] + len(queue), 0.0))
                queue += (tree.nodes[node["left"]], tree.nodes[node["right"]])
    feature, threshold, left, value = zip(*nodes, strict=True)
    return Forest(
        roots=np.array(roots, dtype=np.intp),
        feature=np.array(feature, dtype=np.intp),
        threshold=np.array(threshold, dtype=np.float32),
        left=np.array(left, dtype=np.intp),
        value=np.array(value, dtype=np.float32),
        depth=np.array(_DEPTH, dtype=np.intp),
    )
