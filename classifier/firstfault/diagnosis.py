"""The answer that every interface gives. docs/diagnosis.md describes each field."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

Action = Literal["retry", "fix", "replace_node", "investigate", "none"]
Ended = Literal["failed", "finished", "unclear"]
Method = Literal["classifier", "neighbours"]
NOT_SERIALISED = ("nearby", "masked", "libraries", "hosts", "logged_at")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int
    function: str


@dataclass(frozen=True)
class Cause:
    file: str
    line: int
    text: str
    rank: int | None
    host: str | None
    time: str | None
    context: str
    frame: Frame | None = None


@dataclass(frozen=True)
class Echo:
    label: str
    file: str
    line: int
    text: str
    ranks: list[int]


@dataclass(frozen=True)
class Suspect:
    rank: int
    host: str | None
    why: str
    frame: Frame | None = None


@dataclass(frozen=True)
class BadHost:
    host: str
    why: str
    file: str
    line: int


@dataclass(frozen=True)
class JobWarning:
    kind: Literal["nan", "stall"]
    text: str
    file: str
    line: int


@dataclass(frozen=True)
class OtherFault:
    label: str
    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Ignored:
    file: str
    line: int
    text: str
    why: str


@dataclass(frozen=True)
class Alternative:
    label: str
    confidence: float


@dataclass(frozen=True)
class SimilarIssue:
    url: str
    title: str
    score: float
    label: str
    fix: str | None


@dataclass(frozen=True)
class NearbyLine:
    line: int
    text: str


@dataclass(frozen=True)
class Diagnosis:
    label: str
    confidence: float
    method: Method
    summary: str
    ended: Ended
    action: Action
    advice: list[str]
    cause: Cause | None
    echoes: list[Echo]
    suspects: list[Suspect]
    ignored: list[Ignored]
    alternatives: list[Alternative]
    similar_issues: list[SimilarIssue]
    fingerprint: str | None
    model: str
    bad_hosts: list[BadHost] = field(default_factory=list)
    warnings: list[JobWarning] = field(default_factory=list)
    other_faults: list[OtherFault] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    nearby: Callable[[], list[NearbyLine]] = field(default=list, repr=False, compare=False)
    """Gives the lines around the cause, for display. It and the fields below are no part of `to_dict()`."""
    masked: str = field(default="", repr=False)
    """The cause as the model saw it."""
    libraries: list[str] = field(default_factory=list, repr=False, compare=False)
    """The libraries that the cause's traceback passes through."""
    hosts: list[str] = field(default_factory=list, repr=False, compare=False)
    """The nodes that the job ran on, as far as its logs name them."""
    logged_at: str | None = field(default=None, repr=False, compare=False)
    """When the cause, or else the job's last line, was printed, in ISO 8601, if the logs give a full date."""

    def to_dict(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self).items() if name not in NOT_SERIALISED}


def _plain(value: Any) -> Any:
    # Ten times quicker than dataclasses.asdict, which deep-copies every leaf.
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return {name: _plain(item) for name, item in vars(value).items()} if hasattr(value, "__dict__") else value
