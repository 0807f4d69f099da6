"""Chooses the first fault among the candidates, and says how far to trust the choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from firstfault.cause.features import FEATURES, column
from firstfault.model.heads import Forest, logit, sigmoid
from firstfault.model.lexical import Floats

_RULES_WEIGHT = 0.65
_SAME_SCORE = 0.5
_LEAST_CLAIM = 0.05


@dataclass(frozen=True)
class Ranking:
    fatal: Floats
    cause: Floats
    first: int
    support: float
    """The share of the cause scores that is for the first's label."""
    table: Floats

    @classmethod
    def of(cls, table: Floats, labels: Sequence[object], fatal: Forest, cause: Forest) -> "Ranking":
        return cls.of_scores(table, labels, sigmoid(fatal.logits(table)), sigmoid(cause.logits(table)))

    @classmethod
    def of_scores(cls, table: Floats, labels: Sequence[object], fatal: Floats, cause: Floats) -> "Ranking":
        # The forest is learnt from few jobs; the taxonomy's rules, in `claim`, steady it.
        claim = column(table, "claim") + _LEAST_CLAIM * (1.1 + column(table, "is_exit")) * (
            1 - 0.8 * column(table, "accounted_for")
        )
        scores = cause * claim**_RULES_WEIGHT * (0.25 + 0.75 * fatal) + 1e-6
        best = int(scores.argmax())
        agrees = np.array([label == labels[best] for label in labels])
        # Of two good statements of one label, the earlier is the first fault; an exception states it best, and of a
        # chain the last.
        form = column(table, "is_exception") - 0.5 * column(table, "leads_to_another")
        form = np.where(column(table, "is_title") > 0, -0.9, form)
        form = np.where(column(table, "wrapper") > 0.5, column(table, "is_exit"), form)
        good = (
            agrees
            & (scores >= _SAME_SCORE * scores[best])
            & (column(table, "episode") == column(table, "episode")[best])
        )
        first = int((good * (form + 1)).argmax())
        rival = float((scores * ~agrees).max())
        return cls(fatal, cause, first, float(scores[best]) / (float(scores[best]) + rival), table)

    def failed_inputs(self, harmless: float) -> list[float]:
        """`harmless` is the careful tier's view of the first candidate."""
        worst = int(self.fatal.argmax())
        own = dict(zip(FEATURES, self.table[worst].tolist(), strict=True))
        death = max(own["is_exit"], own["uncaught"], own["death_before"], own["death_after"])
        # In a log, output after an error that shows no death is a sign of life. On a page it is the writer's.
        life = math.log1p(own["ordinary_after"]) * (1 - death) * (1 - own["is_page"])
        views = (self.fatal[worst], self.fatal[self.first], 1 - harmless)
        return [*map(logit, views), own["is_page"], death, life]

    def right_inputs(self, failed: float, chance: float, nearest: float) -> list[float]:
        doubts = [np.log(max(value, 1e-3)) for value in (failed, chance, self.support)]
        return [*doubts, logit(chance), logit(self.support), nearest, self._is("generic"), self._is("is_page")]

    def _is(self, feature: str) -> float:
        return float(column(self.table, feature)[self.first])
