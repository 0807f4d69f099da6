"""What a job's own output, and its files' names, mention: its id, its hosts, its pods and its processes."""

import re
from collections.abc import Sequence
from functools import cached_property

from firstfault.chunk.rows import LogRows
from firstfault.timeline.hosts import HOST_LIST, POD_ROLE, POD_SUFFIX, hosts_in

_OPENING_BYTES = 32 << 10
_LOGS_SEARCHED = 16
_ROWS_SAMPLED = 64
_MOST_PODS_SEARCHED = 256
# "Nodes: gpu-[01-04]", "SLURM_JOB_NODELIST=gpu-01,gpu-02", "starting on gpu-01"
_HOSTS = rf"(?i:(?<![a-z])(?<!exclude.)(?<!excluded.)(?:nodes?|nodelist|hosts?|hostname|on))[ :=]+({HOST_LIST})"
_JOB_ID = rb"(?:JOB|[Jj]ob|STEP|StepId)(?:[ _]?I[Dd]| id)?[ :=]+(\d[\d_]*)"  # "StepId=812.0", "SLURM_JOB_ID=812"
_PID = rb"(?:pid|PID|rocess)[:= ]+(\d+)|:(\d+):\d+ \["  # "(pid: 4021)", "node7:4657:4973 [0]"
_REPLICA = rf"(?:-(?:{POD_ROLE}))?(?:-\d+)*(?:{POD_SUFFIX})?"  # of "llama-worker-1"


class Mentions:
    def __init__(self, logs: Sequence[LogRows]) -> None:
        self._logs = logs
        self._pod_stems: dict[str, bool] = {_stem(log.named.pod): True for log in logs if log.named.pod}
        self.has_pods = bool(self._pod_stems) or any(log.line(0).process.pod for log in logs if len(log))

    @cached_property
    def ids_in_names(self) -> set[str]:
        return set(re.findall(r"\d+(?:_\d+)?", " ".join(log.name for log in self._logs)))

    @cached_property
    def ids_in_output(self) -> set[str]:
        return {job.decode() for log in self._logs for job in set(re.findall(_JOB_ID, log.data))}

    @cached_property
    def pids(self) -> set[bytes]:
        return {pid for log in self._logs for pair in set(re.findall(_PID, log.data)) for pid in pair}

    def hosts(self) -> list[str]:
        """Some may be pods."""
        hosts = [log.named.host for log in self._logs if log.named.host]
        for log in self._logs[:_LOGS_SEARCHED]:
            hosts += filter(None, writers_hosts(log))
            lists = dict.fromkeys(re.findall(_HOSTS, log.data[:_OPENING_BYTES].decode(errors="replace")))
            hosts += (host for each in lists for host in hosts_in(each) if re.search(r"\d(?:\.|$)", host))
        return hosts

    def has_pod(self, pod: str) -> bool:
        """A pod whose node died may have left no log, so another replica's name will do."""
        if (stem := _stem(pod)) not in self._pod_stems and len(self._pod_stems) < _MOST_PODS_SEARCHED:
            name = re.escape(stem)
            replica = rf"{name}(?<![\w.-]{name})(?=-){_REPLICA}(?![\w-])"
            pattern = f"{replica}|{re.escape(pod)}(?![\\w-])".encode()
            self._pod_stems[stem] = any(
                re.search(pattern, log.name.encode()) or (stem.encode() in log.data and re.search(pattern, log.data))
                for log in self._logs
            ) or any(_stem(log.line(0).process.pod or "") == stem for log in self._logs if len(log))
        return self._pod_stems.get(stem, False)


def writers_hosts(log: LogRows) -> set[str | None]:
    """Of a sample of its rows."""
    return {log.line(row).process.host for row in range(len(log) - 1, -1, -(len(log) // _ROWS_SAMPLED + 1))}


def _stem(pod: str) -> str:
    return re.sub(f"{_REPLICA}$", "", pod)
