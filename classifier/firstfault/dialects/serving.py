"""Serving engines: vLLM, SGLang and TGI."""

import re

from firstfault.dialects.base import Dialect, Found, Rule, Source, exit_code_in, exited, process_in
from firstfault.dialects.ray import PLAIN_RANK
from firstfault.timeline.events import Exited, Tie
from firstfault.timeline.places import Place
from firstfault.timeline.process import Process

_WORKER = rb"\((\w*Worker\w*_[PT]P\d\w*) pid=|\d ((?:[A-Z_]{2,9}\d+ )*[PT]P\d+(?: [A-Z_]{2,9}\d+)*)\]"
_STATED_SIZES = {
    "TP": rb"(?:tensor_parallel|tp)_size['\": =]+(\d+)",
    "PP": rb"(?:pipeline_parallel|pp)_size['\": =]+(\d+)",
}
_SECOND_STAGE_OR_REPLICA = {  # not "FSDP1"
    "_PP1": "(Worker_PP1_TP0 pid=7)",
    "_DP1": "(Worker_DP1_TP0 pid=7)",
    " PP1": "[2025-05-24 11:11:33 PP1 TP0]",
    " DP1": "[2025-05-24 11:11:33 DP1 TP2]",
}
_SURVEY_BYTES = 4 << 20


def _ranks_of_workers(log: Source, _row: int, _: re.Match[str]) -> Found:
    """Both engines count ranks by replica, then pipeline stage, then tensor shard."""
    data = log.data[:_SURVEY_BYTES]
    names = {(vllm or sglang).decode() for vllm, sglang in re.findall(_WORKER, data)}
    places = {
        name: {axis: int(at) for axis, at in re.findall(r"\b([DPT]P)(\d+)", name.replace("_", " "))} for name in names
    }
    sizes = {axis: 1 + max((place.get(axis, 0) for place in places.values()), default=0) for axis in _STATED_SIZES}
    stated = {axis: int(found[1]) for axis, form in _STATED_SIZES.items() if (found := re.search(form, data))}
    if "TP" not in stated and sizes["TP"] == 1 and any("TP" in place for place in places.values()):
        return  # a name has TP0 only where there are more shards, and the log does not say how many
    sizes |= stated
    for name, place in places.items():
        replica = place.get("DP", 0) if "Worker" in name else 0  # SGLang's shards run through its replicas
        yield Tie(Process((replica * sizes["PP"] + place.get("PP", 0)) * sizes["TP"] + place.get("TP", 0), worker=name))


def _shard_exited(log: Source, row: int, found: re.Match[str]) -> Found:
    """TGI's launcher has a thread for each shard, whose records carry that shard's rank."""
    yield Exited(Place(log, row), exit_code_in(found), about=process_in(found).filled_from(log.line(row).process))


DIALECT = Dialect(
    rules=[
        *(
            Rule(sign, "", f"tp_size=2\n{prefix} ERROR it broke", _ranks_of_workers, most=1)
            for sign, prefix in _SECOND_STAGE_OR_REPLICA.items()
        ),
        Rule(
            "signaled to shutdown",
            r"signaled to shutdown with signal (?P<signal>\d+)(?: rank=(?P<rank>\d{1,7}))?",
            "Shard process was signaled to shutdown with signal 9 rank=2",
            _shard_exited,
        ),
        Rule(
            "scheduler is dead",
            r"^Rank (?P<rank>\d{1,7}) scheduler is dead",
            "Rank 0 scheduler is dead. Please check if there are relevant logs.",
            exited,
        ),
    ],
    prefixes={
        "[2025-05-24 11:11:33 DP0 TP3]": (
            r"\[(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d+)?) "
            rf"{PLAIN_RANK}(?P<worker>[A-Z_]{{2,9}}\d+(?: [A-Z_]{{2,9}}\d+)*)\]:?"
        )
    },
)
