"""Labels one message: by its words where they leave no doubt, then by the encoder, and last by the corpus."""

import builtins
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from firstfault.diagnosis import Method
from firstfault.model.bundle import TextModel
from firstfault.model.heads import logit, softmax
from firstfault.model.index import Matches
from firstfault.model.lexical import Floats
from firstfault.taxonomy import FINISHED, HARMLESS, UNKNOWN, WRAPPER

_VOTERS = 5
_A_LEANING = 0.3
# For a line that ended a job, "harmless" mostly means an unseen wording: that weighs this much towards `unknown`.
_HARMLESS_AS_UNKNOWN = 0.05


@dataclass(frozen=True)
class Guess:
    """What a message means, supposing that it ended its job."""

    masked: str
    label: str
    method: Method
    chances: dict[str, float]
    """The head's likeliest labels, best first, and `label`."""
    matches: Matches

    @property
    def nearest(self) -> float:
        """How like its words are to those of the nearest report."""
        return float(self.matches.lexical.max(initial=0))

    @property
    def sureness_inputs(self) -> list[float]:
        """For the bundle's `sureness` head."""
        return [logit(self.chances.get(self.label, 0.0)), self.nearest]


def guess(model: TextModel, masked: str, context: Collection[str] = ()) -> Guess:
    """`context` says where the message was raised."""
    by_label = _by_label(model, class_logits(model, masked, context))
    likeliest = sorted(by_label, key=by_label.__getitem__, reverse=True)[:4]
    matches = model.corpus.index.shortlist(masked, model.lexical.vocabulary)
    sure = by_label[likeliest[0]] >= model.thresholds.head
    label = likeliest[0] if sure else _vote(model, masked, matches, by_label)
    if label is None:
        label = _last_resort(model, masked, likeliest[0], by_label[likeliest[0]])
    chances = {name: by_label.get(name, 0.0) for name in (*likeliest, label)}
    return Guess(masked, label, "classifier" if sure else "neighbours", chances, matches)


def already_labelled(model: TextModel, masked: str, label: str) -> Guess:
    """For looking up the reports of a diagnosed cause. No head is run."""
    return Guess(masked, label, "classifier", {}, model.corpus.index.shortlist(masked, model.lexical.vocabulary))


def class_logits(model: TextModel, masked: str, context: Collection[str] = ()) -> Floats:
    """The encoder takes some thirty times as long as the words, so it is asked only where they leave doubt."""
    by_words, by_context = model.lexical.logits([masked])[0], model.context.logits(context)
    logits: Floats = by_words + by_context
    if max(_by_label(model, logits).values()) <= model.thresholds.words:
        logits = model.dense.logits(np.concatenate([model.encoder.embed(masked), by_words])) + by_context
    return logits


def _by_label(model: TextModel, logits: Floats) -> dict[str, float]:
    """The chances of the failure labels."""
    chances = dict(zip(model.classes, softmax(logits).tolist(), strict=True))
    harmless = chances.pop(HARMLESS, 0.0) + chances.pop(FINISHED, 0.0)
    chances[UNKNOWN] = chances.get(UNKNOWN, 0.0) + chances.pop(WRAPPER, 0.0) + _HARMLESS_AS_UNKNOWN * harmless
    total = sum(chances.values())
    return {label: chance / total for label, chance in chances.items()}


def _vote(model: TextModel, masked: str, matches: Matches, by_label: dict[str, float]) -> str | None:
    likeness = model.corpus.index.likeness(matches, model.encoder.embed(masked))
    votes: Counter[str] = Counter()
    for match in (-likeness).argsort()[:_VOTERS]:
        if likeness[match] >= model.thresholds.near:
            label = str(model.corpus.labels[matches.entries[match]])
            # The head's leaning settles a split vote.
            votes[label] += round(1000 * likeness[match] * (0.1 + by_label.get(label, 0.0)))
    return votes.most_common(1)[0][0] if votes else None


def _last_resort(model: TextModel, masked: str, likeliest: str, chance: float) -> str:
    """Far from every report, one of Python's own exceptions is generic, and anything else is unknown."""
    if chance >= _A_LEANING:
        return likeliest
    raised = getattr(builtins, masked.partition(" ")[0].rstrip(":"), None)
    generic = (name for name, label in model.taxonomy.items() if label.role == "generic")
    return next(generic, UNKNOWN) if isinstance(raised, type) and issubclass(raised, Exception) else UNKNOWN
