"""Find the first fault in the log of a failed ML training or serving job."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from firstfault.errors import BundleError, FirstfaultError, InputError, NoTextError

if TYPE_CHECKING:
    from firstfault.classifier import Classifier
    from firstfault.diagnosis import Diagnosis
    from firstfault.read.sources import Log

__all__ = ["BundleError", "Classifier", "Diagnosis", "FirstfaultError", "InputError", "Log", "NoTextError"]

# onnxruntime reads this when it is imported; without it, it reports its use to its makers over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Loaded on first use, so that `firstfault --help` does not wait for NumPy and onnxruntime.
_MODULES = {"Classifier": "classifier", "Diagnosis": "diagnosis", "Log": "read.sources"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"firstfault.{_MODULES[name]}"), name)
