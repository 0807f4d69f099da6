"""Joins the names of a job's processes: rank, local rank, task, pid, host, address, pod and worker."""

import re
from collections.abc import Hashable

from firstfault.timeline.events import Tie
from firstfault.timeline.hosts import POD_ROLE, POD_SUFFIX, short_name
from firstfault.timeline.process import UNKNOWN_PROCESS, Process

_NOT_A_NODE = re.compile(
    r"localhost\b|ip6-localhost|127\.|0\.0\.0\.0|::1?$|unknown$|none$|<"
    r"|[\da-f]{12}$"  # a container: "3f2a9c41be07"
    rf"|.*(?:-(?:{POD_ROLE})-\d+(?:-\d+)?|{POD_SUFFIX}|\.svc|\.pod)(?:\.|$)"  # "llama-worker-1", "vllm-7d9f-x2k4q"
    r"|algo-\d+$",  # SageMaker's "algo-1"
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?:\d{1,3}\.){3}\d{1,3}")


class Roster:
    def __init__(self) -> None:
        self.ranks: dict[int, Process] = {}
        """What is known of each rank that some line tied to another name."""
        self.world_size: int | None = None
        self.has_conflict = False
        """Whether lines put one rank on two hosts."""
        self._rank_by: dict[Hashable, int | None] = {}
        self._first_rank: dict[Hashable, int | None] = {}
        self._host_by: dict[Hashable, str] = {}
        self._hosts: dict[str, None] = {}
        self._pods: set[str] = set()
        self._tasks: set[int] = set()
        self._tasks_are_ranks = True

    def add(self, tie: Tie, file: str) -> None:
        process = self._in_place(tie.process)
        rank, local_rank, task, pid, host, address, pod, worker = process
        self.world_size = max(self.world_size or 0, tie.world_size or 0) or None
        if tie.launcher or (task is not None and rank not in (None, task)):
            self._tasks_are_ranks = False
        if task is not None:
            self._tasks.add(task)
        if pod:
            self._pods.add(pod)
        if host:
            self._hosts[host] = None
            self._host_by.update((key, host) for key in (("task", task), address, pod) if key and key != ("task", None))
        if rank is None:
            return
        self.ranks[rank] = self.ranks.get(rank, UNKNOWN_PROCESS).filled_from(process)
        self.has_conflict |= bool(host) and short_name(host or "") != short_name(self.ranks[rank].host or "")
        for key in ([("pid", pid), (host, pid)] if pid else []) + ([worker] if worker else []):
            _agree(self._rank_by, key, rank)
        if local_rank is not None:
            for scope in _scopes(process, file):
                _agree(self._first_rank, scope, rank - local_rank)

    def complete(self, process: Process, file: str) -> Process:
        """`file` is the log that names the process: a local rank means something only there."""
        if process is UNKNOWN_PROCESS:
            return process
        process = self._in_place(process)
        if process.rank is None:
            process = process._replace(rank=self._rank_of(process, file))
        if process.rank in self.ranks:
            process = process.filled_from(self.ranks[process.rank])
        if process.host in self._pods or (process.host and not process.pod and not self.is_node(process.host)):
            process = process._replace(host=None, pod=process.host)
        if not process.host:
            task = process.rank if process.task is None and self._tasks_are_ranks else process.task
            keys = (process.pod, process.address, ("task", task))
            process = process._replace(host=next(filter(None, map(self._host_by.get, keys)), None))
        return process

    def of_rank(self, rank: int) -> Process:
        return self.complete(Process(rank), "")

    def is_node(self, name: str) -> bool:
        """A pod, a container, `localhost` and a bare address are not nodes."""
        if name in self._pods or _ADDRESS.fullmatch(name):
            return False
        return not _NOT_A_NODE.match(name) or any(self._host_by.get(pod) == name for pod in self._pods)

    def nodes(self) -> list[str]:
        """Those that the job ran on, each under the shortest of its names."""
        names = [name for name in self._hosts if self.is_node(name)]
        return [name for name in names if (short := name.partition(".")[0]) == name or short not in self._hosts]

    def _in_place(self, process: Process) -> Process:
        """Prefixes give an address where they give a host, and `localhost` tells nothing."""
        if process.host and process.host.startswith(("localhost", "127.")):
            return process._replace(host=None)
        if process.host and process.host[0].isdigit() and _ADDRESS.fullmatch(process.host):
            return process._replace(host=None, address=process.host)
        return process

    def _rank_of(self, process: Process, file: str) -> int | None:
        for key in (process.worker, (process.host, process.pid), ("pid", process.pid)):
            if (rank := self._rank_by.get(key)) is not None:
                return rank
        if process.local_rank is not None:
            firsts = (self._first_rank[scope] for scope in _scopes(process, file) if scope in self._first_rank)
            return process.local_rank + (next(firsts, None) or 0)
        return process.task if self._tasks_are_ranks and self._tasks - {0} else None


def _scopes(process: Process, file: str) -> list[Hashable]:
    """What the ranks of one launcher may have in common, narrowest first."""
    named = [("task", process.task), ("host", process.host), ("pod", process.pod), ("file", file)]
    return [*(scope for scope in named if scope[1] is not None), "job"]


def _agree(table: dict[Hashable, int | None], key: Hashable, value: int) -> None:
    """A key that lines disagree on stands for nothing."""
    table[key] = value if table.get(key, value) == value else None
