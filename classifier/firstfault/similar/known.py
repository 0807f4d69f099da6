"""Looks a cause up in every collection of issues that this machine has."""

import logging
import os
from collections.abc import Callable
from pathlib import Path

from firstfault.diagnosis import SimilarIssue
from firstfault.errors import InputError
from firstfault.model.bundle import Bundle
from firstfault.model.guess import Guess
from firstfault.similar import imported
from firstfault.similar.imported import Imported, Origin
from firstfault.similar.relevance import Corpus, Situation
from firstfault.similar.wording import says_too_little
from firstfault.taxonomy import UNKNOWN

SHOWN = 3

_Stamp = tuple[str, int, int]


class KnownIssues:
    """The shipped corpus, and whatever is imported under `home()` at the time of each look-up."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._corpus = Corpus(bundle)
        self._loaded: dict[_Stamp, Imported | None] = {}

    def similar_to(self, guess: Guess, situation: Situation) -> list[SimilarIssue]:
        return self.all_similar_to(guess, situation)[:SHOWN]

    def all_similar_to(
        self, guess: Guess, situation: Situation, shown: Callable[[Origin], bool] = lambda _: True
    ) -> list[SimilarIssue]:
        """Imported issues first, from the repositories that may be `shown`; then the shipped ones."""
        if not self.is_worth_looking_up(guess):
            return []
        searched = (each for each in self._imported() if shown(each.origin))
        added = [issue for each in searched for issue in each.same_message(guess, self._bundle)]
        found = (*sorted(added, key=lambda issue: -issue.score), *self._corpus.on_topic(guess, situation))
        # An issue in both keeps its place among the imported, and the corpus's entry, which may have a fix.
        return list({issue.url.lower(): issue for issue in found}.values())

    def is_worth_looking_up(self, guess: Guess) -> bool:
        known = self._bundle.taxonomy.get(guess.label)
        generic = bool(known and known.role == "generic")
        return guess.label != UNKNOWN and not says_too_little(guess.masked, generic=generic)

    def _imported(self) -> list[Imported]:
        loaded = self._loaded
        self._loaded = loaded = {stamp: loaded[stamp] if stamp in loaded else _load(stamp) for stamp in _stamps()}
        return [each for each in loaded.values() if each]


def _stamps() -> list[_Stamp]:
    try:
        with os.scandir(imported.folder()) as entries:
            files = [entry for entry in entries if entry.name.endswith(imported.SUFFIX)]
        return sorted((file.path, file.inode(), file.stat().st_mtime_ns) for file in files)
    except OSError:
        return []


def _load(stamp: _Stamp) -> Imported | None:
    try:
        return imported.load(Path(stamp[0]))
    except InputError as error:
        # A diagnosis is still worth having without them.
        logging.getLogger(__name__).warning("firstfault: %s", error)
        return None
