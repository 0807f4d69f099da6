"""The quick tier: TF-IDF over words and word pairs. Terms are stored as hashes, so a bundle holds no training text."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Hashes = NDArray[np.uint32]
Indexes = NDArray[np.intp]

_WORD = re.compile(r"[A-Za-z][A-Za-z\d_]*|-?\d+|--|[:='\"/?\[(*]|[^\x00-\x7f]")
_WORD_PART = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+")  # "OutOfMemoryError", "CUBLAS_STATUS_ALLOC_FAILED"
_STEM_LETTERS = 5


@lru_cache(maxsize=1 << 15)
def _word_terms(word: str) -> tuple[int, ...]:
    """The word's hash first, then those of its parts and their stems."""
    parts = [part.lower() for part in _WORD_PART.findall(word)]
    stems = [part[:_STEM_LETTERS] + "~" for part in parts if len(part) >= _STEM_LETTERS - 1]
    return tuple(zlib.crc32(term.encode()) for term in dict.fromkeys([word.lower(), *parts, *stems]))


@lru_cache(maxsize=4096)
def terms(masked: str) -> Hashes:
    """Never empty: the start of the text counts as a word."""
    words = list(map(_word_terms, _WORD.findall(masked)))
    pairs = [(first[0] * 0x9E3779B1 + second[0]) & 0xFFFFFFFF for first, second in pairwise([(1,), *words])]
    return np.fromiter({0}.union(pairs, *words), dtype=np.uint32)


@dataclass(frozen=True)
class TermWeights:
    """Rows of a sparse matrix, each of unit length."""

    hashes: Hashes
    columns: Indexes
    known: NDArray[np.bool_]
    values: Floats
    starts: Indexes


@dataclass(frozen=True)
class Vocabulary:
    hashes: Hashes
    """Sorted."""
    idf: Floats

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Vocabulary":
        hashes, counts = np.unique(np.concatenate([terms(text) for text in texts]), return_counts=True)
        return cls(hashes, np.log((1 + len(texts)) / counts).astype(np.float32) + 1)

    def weigh(self, texts: Sequence[str]) -> TermWeights:
        """An unseen term lengthens its row like any other, so that unfamiliar text gives weak evidence."""
        each = [terms(text) for text in texts]
        lengths = np.array([len(hashes) for hashes in each], dtype=np.intp)
        starts = lengths.cumsum() - lengths
        hashes = np.concatenate(each or [self.hashes[:0]])
        columns = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        known = self.hashes[columns] == hashes
        values = np.where(known, self.idf[columns], self.idf[0] + 4)
        norms = np.sqrt(np.add.reduceat(values * values, starts))
        return TermWeights(hashes, columns, known, (values / norms.repeat(lengths)).astype(np.float32), starts)
