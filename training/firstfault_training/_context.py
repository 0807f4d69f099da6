"""Fits the context head, which corrects a message's label by where the message was raised."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import lil_matrix
from scipy.special import logsumexp, softmax

from firstfault.model.bundle import TextModel
from firstfault.model.guess import class_logits
from firstfault.model.heads import ContextHead
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS
from firstfault_training._labelled_logs import owner_of
from firstfault_training._samples import Sample

_FEWEST_OWNERS = 3  # a term of fewer names their projects
_SHRINKAGE = 1.0
_NEVER = -1e3


class _Cause(NamedTuple):
    sample: Sample
    context: set[str]
    logits: Floats
    """By the message alone, from a model that never saw the job's owner."""
    right: NDArray[np.bool_]


def with_context_heads(models: Sequence[TextModel], labelled: Sequence[Sample]) -> list[TextModel]:
    """`models` are those of the folds, and last the one that leaves no fold out."""
    classes = models[-1].classes
    no_failure = np.isin(classes, (HARMLESS, FINISHED))
    causes = []
    for sample in labelled if len(models) > 1 else ():
        right = sample.right_classes(classes)
        if (at := sample.best_cause) is not None and right.any():
            logits = class_logits(models[sample.fold], sample.readings[at]) + _NEVER * no_failure
            causes.append(_Cause(sample, sample.contexts[at], logits, right))
    return [
        replace(model, context=_fit([each for each in causes if each.sample.fold != part], len(classes)))
        for part, model in enumerate(models)
    ]


def _fit(causes: Sequence[_Cause], classes: int) -> ContextHead:
    """The loss is the chance given to a job's right labels together."""
    used = {(owner_of(each.sample.truth.source), term) for each in causes for term in each.context}
    owners = Counter(term for _, term in used)
    if not (terms := [term for term, count in owners.items() if count >= _FEWEST_OWNERS]):
        return ContextHead.empty(classes)
    head = ContextHead(ContextHead.hashed(terms), np.zeros((len(terms), classes), np.float32))
    matrix = lil_matrix((len(causes), len(terms)))
    for row, cause in enumerate(causes):
        columns, value = head.inputs(cause.context)
        matrix[row, columns] = value
    inputs = matrix.tocsr()
    alone, wrong = np.array([each.logits for each in causes]), _NEVER * ~np.array([each.right for each in causes])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logits = alone + inputs @ flat.reshape(head.weights.shape)
        value = (logsumexp(logits, axis=1) - logsumexp(logits + wrong, axis=1)).sum()
        slope = inputs.T @ (softmax(logits, axis=1) - softmax(logits + wrong, axis=1))
        return value + _SHRINKAGE * flat @ flat / 2, slope.ravel() + _SHRINKAGE * flat

    fitted = minimize(loss, head.weights.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return replace(head, weights=fitted.reshape(head.weights.shape).astype(np.float32))
