"""Looks a cause up in every collection of issues that this machine has."""

from firstfault.diagnosis import SimilarIssue
from firstfault.model.bundle import Bundle
from firstfault.model.guess import Guess
from firstfault.similar.issues import best_first
from firstfault.similar.relevance import says_too_little
from firstfault.taxonomy import UNKNOWN

SHOWN = 3


class KnownIssues:
    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle

    def similar_to(self, guess: Guess, limit: int = SHOWN) -> list[SimilarIssue]:
        bundle = self._bundle
        known = bundle.taxonomy.get(guess.label)
        if guess.label == UNKNOWN or says_too_little(guess.masked, generic=bool(known and known.role == "generic")):
            return []
        found = bundle.corpus.similar(guess.masked, guess.label, guess.matches, bundle.relevance, bundle.thresholds.similar)
        return best_first(found)[:limit]
