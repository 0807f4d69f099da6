"""Loads the model for a process that is firstfault's own. This module imports little, so workers can start early."""

import gc
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from firstfault.background import meanwhile

if TYPE_CHECKING:
    from firstfault.classifier import Classifier


@cache
def classifier_for(model: Path | None, *, lazy: bool = False) -> "Classifier":
    gc.disable()  # what is loaded stays, so the collector need not look at it: now, later or at exit
    try:
        from firstfault.chunk import compilations

        with meanwhile(compilations()):
            from firstfault.classifier import Classifier
        return Classifier(model, lazy=lazy)
    finally:
        gc.freeze()
        gc.enable()


def load(model: Path | None) -> None:
    classifier_for(model)
