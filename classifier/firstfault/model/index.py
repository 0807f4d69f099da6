"""Searches masked messages by their words and by their meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firstfault.model.lexical import Floats, Hashes, Indexes, Vocabulary

_SHORTLIST = 32
_MOST_POSTINGS = 200_000


class Matches(NamedTuple):
    entries: Indexes
    lexical: Floats
    """The cosine of each entry's words with the query's."""


@dataclass(frozen=True)
class Index:
    """An inverted index, with each entry's vector. Words shortlist the entries, so a query never reads them all."""

    hashes: Hashes
    starts: NDArray[np.int64]
    entries: NDArray[np.int32]
    weights: NDArray[np.float16]
    vectors: NDArray[np.float16]

    @classmethod
    def of(cls, masked: Sequence[str], vectors: Floats, vocabulary: Vocabulary) -> "Index":
        rows = vocabulary.weigh(masked)
        entries = np.arange(len(masked), dtype=np.int32).repeat(np.diff(rows.starts, append=len(rows.hashes)))
        order = rows.hashes.argsort(kind="stable")
        hashes, starts = np.unique(rows.hashes[order], return_index=True)
        weights = rows.values[order].astype(np.float16)
        return cls(hashes, np.append(starts, len(order)), entries[order], weights, vectors.astype(np.float16))

    @classmethod
    def of_words(cls, masked: Sequence[str], vocabulary: Vocabulary) -> "Index":
        """Without vectors, so it can shortlist but gives no `likeness`."""
        return cls.of(masked, np.zeros((len(masked), 0), np.float32), vocabulary)

    def likeness(self, matches: Matches, vector: Floats) -> Floats:
        """The mean of the cosines by words and by meaning."""
        dense = self.vectors[matches.entries].astype(np.float32).reshape(-1, len(vector)) @ vector
        return ((matches.lexical + dense) / 2).astype(np.float32)

    def shortlist(self, masked: str, vocabulary: Vocabulary) -> Matches:
        if not len(self.vectors):
            return Matches(np.zeros(0, np.intp), np.zeros(0, np.float32))
        query = vocabulary.weigh([masked])
        terms = np.minimum(self.hashes.searchsorted(query.hashes), len(self.hashes) - 1)
        counts = (self.starts[terms + 1] - self.starts[terms]) * (self.hashes[terms] == query.hashes)
        # In a large index the commonest terms, which say least, are left out.
        rarest = counts.argsort()
        counts[rarest[counts[rarest].cumsum() > max(_MOST_POSTINGS, len(self.vectors))]] = 0
        postings = list(map(slice, self.starts[terms].tolist(), (self.starts[terms] + counts).tolist()))
        entries = np.concatenate([self.entries[each] for each in postings])
        products = np.concatenate([self.weights[each] for each in postings]) * query.values.repeat(counts)
        scores = np.bincount(entries, products, len(self.vectors)).astype(np.float32)
        best = (-scores).argpartition(_SHORTLIST)[:_SHORTLIST] if len(scores) > _SHORTLIST else np.arange(len(scores))
        best.sort()
        return Matches(best, scores[best])
