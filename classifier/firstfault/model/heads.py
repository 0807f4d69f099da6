"""Models fitted with scikit-learn, run from plain arrays."""

import math
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from firstfault.model.lexical import Floats, Hashes, Indexes, Vocabulary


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
    weights: NDArray[np.int8]
    scale: Floats
    bias: Floats

    @classmethod
    def of(cls, vocabulary: Vocabulary, linear: Linear) -> "LexicalHead":
        scale = np.maximum(np.abs(linear.weights).max(axis=0), 1e-6) / 127
        return cls(vocabulary, (linear.weights / scale).round().astype(np.int8), scale, linear.bias)

    def logits(self, texts: Sequence[str]) -> Floats:
        rows = self.vocabulary.weigh(texts)
        weights, values = self.weights.take(rows.columns, axis=0).astype(np.float32), rows.values * rows.known
        spans = pairwise([*rows.starts.tolist(), len(values)])
        logits: Floats = np.array([values[start:end].dot(weights[start:end]) for start, end in spans])
        return logits * self.scale + self.bias


@dataclass(frozen=True)
class ContextHead:
    """Adds to a message's logits for each term of its context. Terms are stored as sorted hashes."""

    hashes: Hashes
    weights: Floats

    @classmethod
    def empty(cls, classes: int) -> "ContextHead":
        return cls(np.zeros(0, np.uint32), np.zeros((0, classes), np.float32))

    @staticmethod
    def hashed(terms: Collection[str]) -> Hashes:
        return np.array(sorted(zlib.crc32(term.encode(errors="replace")) for term in terms), dtype=np.uint32)

    def inputs(self, terms: Collection[str]) -> tuple[Indexes, float]:
        """The rows of the known terms, and the value of each. A long traceback says little more than a short one."""
        wanted = self.hashed(terms)
        rows = self.hashes.searchsorted(wanted)
        rows = rows[self.hashes.searchsorted(wanted, "right") > rows]
        return rows, max(len(rows), 4) ** -0.25

    def logits(self, terms: Collection[str]) -> Floats:
        rows, value = self.inputs(terms)
        logits: Floats = value * self.weights[rows].sum(axis=0)
        return logits


def softmax(logits: Floats) -> Floats:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    chances: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return chances


def sigmoid(logits: Floats) -> Floats:
    return (0.5 + 0.5 * np.tanh(logits / 2)).astype(np.float32)


def logit(chance: float) -> float:
    chance = min(max(chance, 1e-3), 1 - 1e-3)
    return math.log(chance / (1 - chance))
