"""Models fitted with scikit-learn, run from plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstfault.model.lexical import Floats, Vocabulary


@dataclass(frozen=True)
class Linear:
    weights: Floats
    bias: Floats

    def logits(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.bias

    def chance(self, inputs: Sequence[float]) -> float:
        """For a logistic regression with one output."""
        return float(sigmoid(self.logits(np.array(inputs, dtype=np.float32)))[0])


@dataclass(frozen=True)
class LexicalHead:
    vocabulary: Vocabulary
    linear: Linear

    def logits(self, texts: Sequence[str]) -> Floats:
        rows = self.vocabulary.weigh(texts)
        weighted = self.linear.weights[rows.columns] * (rows.values * rows.known)[:, None]
        return np.add.reduceat(weighted, rows.starts) + self.linear.bias


@dataclass(frozen=True)
class Forest:
    """Boosted trees, all nodes in one table. A leaf leads to itself; a right child follows its sibling."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: Floats
    left: NDArray[np.int32]
    value: Floats
    depth: NDArray[np.int32]

    def logits(self, rows: Floats) -> Floats:
        nodes = np.broadcast_to(self.roots, (len(rows), len(self.roots)))
        row_starts = np.arange(0, rows.size, rows.shape[1])[:, None]
        for _ in range(int(self.depth)):
            nodes = self.left.take(nodes) + (
                rows.take(row_starts + self.feature.take(nodes)) > self.threshold.take(nodes)
            )
        total: Floats = self.value.take(nodes).sum(axis=1)
        return total


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    chances: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return chances


def sigmoid(logits: Floats) -> Floats:
    return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float32)


def logit(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return float(np.log(chance / (1 - chance)))
