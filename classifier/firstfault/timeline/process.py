"""What is known of a process, and of a line that it printed."""

from typing import NamedTuple

INFO, WARNING, ERROR, FATAL = 1, 2, 3, 4


class Process(NamedTuple):
    """Any part may be unknown. The roster fills in what other lines tell."""

    rank: int | None = None
    local_rank: int | None = None
    task: int | None = None
    """From `srun --label`. A task is a rank, unless it runs a launcher of its own."""
    pid: int | None = None
    host: str | None = None
    address: str | None = None
    pod: str | None = None
    worker: str | None = None
    """A serving engine's name for it, such as "Worker_PP1_TP0"."""

    def filled_from(self, other: "Process") -> "Process":
        return Process._make([theirs if ours is None else ours for ours, theirs in zip(self, other, strict=True)])

    @property
    def location(self) -> str | None:
        """The best name for where it ran."""
        return self.host or self.pod or self.address


UNKNOWN_PROCESS = Process()


class Line(NamedTuple):
    """A printed line, with its prefixes taken off and read."""

    text: str
    indent: int = 0
    process: Process = UNKNOWN_PROCESS
    time: str | None = None
    """As printed."""
    severity: int = 0
    """0 if not stated."""
    tag: str | None = None
    """The piece of prefix that tells this writer's lines from those of others."""
    from_system: bool = False
    """Whether the kernel or a daemon printed it, and not the job."""

    @property
    def rank(self) -> int | None:
        return self.process.rank

    @property
    def host(self) -> str | None:
        return self.process.location
