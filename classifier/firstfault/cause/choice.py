"""Turns the ranker's chances into one label and one cause, and says how far to trust them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from firstfault.model.bundle import TextModel
from firstfault.model.guess import Guess
from firstfault.model.heads import logit
from firstfault.model.lexical import Floats
from firstfault.taxonomy import UNKNOWN

_MOST_READ = 3
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Choice:
    """The first fault, supposing that the job failed."""

    position: int
    meaning: Guess
    chances: dict[str, float]
    """Of each label, over the messages that could be the cause; best first."""
    share: float
    """The chosen message's share of the ranker's chances."""

    @property
    def label(self) -> str:
        return self.meaning.label

    def confidence_inputs(self, model: TextModel, healthy: float, *, on_page: bool) -> list[float]:
        sureness = model.sureness.chance(self.meaning.sureness_inputs)
        failed, label = 1 - healthy, self.chances[self.label]
        generic = self.label in model.taxonomy and model.taxonomy[self.label].role == "generic"
        odds = map(logit, (failed * label, failed, sureness, self.share))
        return [*odds, self.meaning.nearest, on_page, generic, self.label == UNKNOWN]


def choose(chances: Floats, meaning_at: Callable[[int], Guess]) -> Choice:
    """Each message that could be the cause is read, and messages that mean the same add up."""
    shares = chances / max(float(chances.sum()), 1e-30)
    best, *others = (-shares).argsort(kind="stable")[:_MOST_READ].tolist()
    meanings = {at: meaning_at(at) for at in (best, *(at for at in others if shares[at] >= _LEAST_SHARE))}
    read = max(sum(float(shares[at]) for at in meanings), 1e-30)
    by_label: Counter[str] = Counter()
    for at, meaning in meanings.items():
        by_label.update({label: chance * float(shares[at]) / read for label, chance in meaning.chances.items()})
    position = max(meanings, key=lambda at: (by_label[meanings[at].label], shares[at]))
    return Choice(position, meanings[position], dict(by_label.most_common()), float(shares[position]))
