"""The labels, read from a taxonomy data file."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from firstfault.diagnosis import Action

NONE = "none"
UNKNOWN = "unknown"

# Kinds of line that are no failure. The model has a class for each, beside the failure labels.
HARMLESS = "harmless"
WRAPPER = "wrapper"
FINISHED = "finished"

Role = Literal["fault", "generic", "waiting", "deserted", "signal", "stop", "outside", "platform"]
"""What a label tends to be in a job's story; docs/training.md explains each."""
ECHO_ROLES = ("waiting", "deserted", "signal", "stop")
"""Labels of these roles stand only when nothing in the log explains them."""


@dataclass(frozen=True)
class Label:
    description: str
    phrase: str
    action: Action
    advice: list[str] = field(default_factory=list)
    role: Role = "fault"

    def __post_init__(self) -> None:
        for value, allowed in ((self.action, get_args(Action)), (self.role, get_args(Role))):
            if value not in allowed:
                raise ValueError(f"{value!r} is not one of {', '.join(allowed)}")


Taxonomy = dict[str, Label]


def load_taxonomy(path: Path) -> Taxonomy:
    tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if missing := {NONE, UNKNOWN} - tables.keys():
        raise ValueError(f"{path} lacks the label {min(missing)!r}")
    return {name: Label(**table) for name, table in tables.items()}
