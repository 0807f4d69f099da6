"""Fits the heads that read single messages, and builds the index of the corpus."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from firstfault.model.bundle import TextModel, Thresholds
from firstfault.model.encoder import Encoder
from firstfault.model.guess import guess
from firstfault.model.heads import ContextHead, LexicalHead, Linear, softmax
from firstfault.model.index import Index
from firstfault.model.issues import Issues
from firstfault.model.lexical import Floats, Vocabulary
from firstfault.taxonomy import Taxonomy
from firstfault_training._augment import augment
from firstfault_training._examples import REAL_WEIGHT, Example

THRESHOLDS = Thresholds(head=0.4, near=0.4, words=0.9)

_AUGMENTED_COPIES = 2
_FEWEST_TO_CALIBRATE = 100
_PRIOR_SHRINKAGE = 8.0
_PLAIN_SURENESS = Linear(np.array([[1], [0]], dtype=np.float32), np.zeros(1, dtype=np.float32))

HeldOut = Sequence[tuple[TextModel, Sequence[Example]]]
"""For each fold, a model and the examples that it has not seen."""


@dataclass(frozen=True)
class Heads:
    """Before their scores are made into chances."""

    vocabulary: Vocabulary
    lexical: Linear
    dense: Linear
    corpus: Issues


@dataclass(frozen=True)
class Blend:
    """The temperatures that make the heads' scores into calibrated chances. The defaults serve small data sets."""

    lexical_alone: float = 5.0
    lexical: float = 0.5
    dense: float = 0.5
    prior: Floats | float = 0.0
    """For each class, how much commoner it is among real messages than among the examples."""


def fit_heads(examples: Sequence[Example], classes: list[str], taxonomy: Taxonomy, encoder: Encoder) -> Heads:
    vectors = embeddings(encoder, examples)
    labels = np.array([classes.index(each["label"]) for each in examples])
    vocabulary = Vocabulary.of([each["masked"] for each in examples])
    lexical = _fit_lexical(examples, labels, vocabulary, taxonomy)
    dense = LogisticRegression(C=10, max_iter=300, tol=1e-3).fit(vectors, labels, _weights(examples))
    reports = [position for position, each in enumerate(examples) if each["record"]]
    corpus = Issues(
        Index.of([examples[position]["masked"] for position in reports], vectors[reports], vocabulary),
        np.array([examples[position]["label"] for position in reports], dtype=np.str_),
        [examples[position]["record"].encode() for position in reports],
    )
    return Heads(vocabulary, _over_all_classes(lexical, len(classes)), _over_all_classes(dense, len(classes)), corpus)


def text_model(heads: Heads, classes: list[str], taxonomy: Taxonomy, encoder: Encoder, blend: Blend) -> TextModel:
    stacked = np.vstack([blend.dense * heads.dense.weights, blend.lexical * np.eye(len(classes), dtype=np.float32)])
    quick = Linear(blend.lexical_alone * heads.lexical.weights, blend.lexical_alone * heads.lexical.bias)
    dense = Linear(stacked, (blend.dense * heads.dense.bias + blend.prior).astype(np.float32))
    lexical = LexicalHead.of(heads.vocabulary, quick)
    context = ContextHead.empty(len(classes))
    return TextModel(classes, taxonomy, THRESHOLDS, encoder, lexical, dense, context, heads.corpus, _PLAIN_SURENESS)


def fit_blend(held_out: HeldOut) -> Blend:
    """The models have the default blend. Real messages decide, where there are enough."""
    default = Blend()
    held_out = _real_if_enough(held_out)
    labels = np.array([model.classes.index(each["label"]) for model, examples in held_out for each in examples])
    if len(labels) < _FEWEST_TO_CALIBRATE:
        return default
    logits = [head_logits(model, examples) for model, examples in held_out if examples]
    lexical, dense = (np.vstack(each).astype(float) for each in zip(*logits, strict=True))
    (alone,), _ = _fit_temperatures([lexical], labels, shrinkage=1e6)
    both, prior = _fit_temperatures([lexical, dense], labels, shrinkage=_PRIOR_SHRINKAGE)
    return Blend(default.lexical_alone * alone, both[0] / alone, default.dense * both[1], prior)


def _fit_temperatures(heads: Sequence[Floats], labels: np.ndarray, shrinkage: float) -> tuple[list[float], Floats]:
    """A scale for each head, and a bias for each class."""
    stacked, truth = np.array(heads), np.eye(heads[0].shape[1])[labels]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scales, bias = parameters[: len(heads)], parameters[len(heads) :]
        chances = softmax(np.tensordot(scales, stacked, 1) + bias)
        errors = chances - truth
        value = -np.log((chances * truth).sum(axis=1) + 1e-9).sum() + shrinkage * bias @ bias / 2
        return value, np.concatenate([(stacked * errors).sum(axis=(1, 2)), errors.sum(axis=0) + shrinkage * bias])

    start = np.concatenate([np.full(len(heads), 1 / len(heads)), np.zeros(truth.shape[1])])
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return fitted[: len(heads)].tolist(), fitted[len(heads) :].astype(np.float32)


def _real_if_enough(held_out: HeldOut) -> HeldOut:
    real = [(model, [each for each in examples if each["is_real"]]) for model, examples in held_out]
    return real if sum(len(examples) for _, examples in real) >= 10 * _FEWEST_TO_CALIBRATE else held_out


def head_logits(model: TextModel, examples: Sequence[Example]) -> tuple[Floats, Floats]:
    """What the lexical head says alone, and what the encoder adds."""
    vectors = embeddings(model.encoder, examples)
    dense = vectors @ model.dense.weights[: vectors.shape[1]] + model.dense.bias
    return model.lexical.logits([each["masked"] for each in examples]), dense


def fit_sureness(held_out: HeldOut) -> Linear:
    """The chance that a label is right."""
    inputs, right = [], []
    for model, examples in _real_if_enough(held_out):
        for each in (each for each in examples if each["label"] in model.taxonomy):
            meaning = guess(model, each["masked"])
            inputs.append(meaning.sureness_inputs)
            right.append(meaning.label == each["label"])
    if len(right) < _FEWEST_TO_CALIBRATE or all(right):
        return _PLAIN_SURENESS
    return as_linear(LogisticRegression(C=10).fit(inputs, right))


def embeddings(encoder: Encoder, examples: Sequence[Example]) -> Floats:
    return np.array([encoder.embed(each["masked"]) for each in examples])


def as_linear(fitted: LogisticRegression) -> Linear:
    return Linear(np.ascontiguousarray(fitted.coef_.T, dtype=np.float32), fitted.intercept_.astype(np.float32))


def _weights(examples: Sequence[Example]) -> Floats:
    return np.array([REAL_WEIGHT if each["is_real"] else 1 for each in examples], dtype=np.float32)


def _fit_lexical(
    examples: Sequence[Example], labels: np.ndarray, vocabulary: Vocabulary, taxonomy: Taxonomy
) -> LinearSVC:
    chance = random.Random(0)
    generic = {name for name, label in taxonomy.items() if label.role == "generic"}
    texts = [each["masked"] for each in examples]
    for _ in range(_AUGMENTED_COPIES):
        texts += [augment(each["masked"], each["label"], chance, generic=each["label"] in generic) for each in examples]
    rows = vocabulary.weigh(texts)
    matrix = csr_matrix(
        (rows.values * rows.known, rows.columns, np.append(rows.starts, len(rows.values))),
        (len(texts), len(vocabulary.idf)),
    )
    matrix.eliminate_zeros()
    copies = _AUGMENTED_COPIES + 1
    fitted = LinearSVC(C=0.5, dual=True, tol=1e-1, random_state=0)
    return fitted.fit(matrix, np.tile(labels, copies), np.tile(_weights(examples), copies))


def _over_all_classes(fitted: LinearSVC | LogisticRegression, count: int) -> Linear:
    """A class with no example in this part of the data gets a column that never wins."""
    linear = as_linear(fitted)
    if len(fitted.classes_) == 2:
        linear = Linear(np.hstack([-linear.weights, linear.weights]), np.hstack([-linear.bias, linear.bias]))
    weights, bias = np.zeros((len(linear.weights), count), dtype=np.float32), np.full(count, -20, dtype=np.float32)
    weights[:, fitted.classes_], bias[fitted.classes_] = linear.weights, linear.bias
    return Linear(weights, bias)
