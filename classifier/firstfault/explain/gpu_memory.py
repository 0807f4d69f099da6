"""Does the sums on an accelerator's out-of-memory message, to tell who holds the memory."""

import re

SLOTS = (
    *("asked", "total", "free", "held", "unused", "others", "other_pid", "other_held"),
    *("absurd", "shared", "piled", "fragmented", "large", "own_use"),
)
OF_XLA = ("inputs", "temporaries", "largest", "mostly_inputs")

_GIB = 2.0**30
_CONTEXT = 2 * _GIB  # what CUDA and NCCL may hold beside PyTorch's allocator
_SHARE_OF_OTHERS = 0.15
_SHARE_UNUSED = 0.1
_SHARE_OF_ONE_TENSOR = 0.15
_PILED_PROCESSES = 3

_SIZE = r"(?<![\d.])(\d{1,20}(?:\.\d+)? ?(?:[KMGTP]i?B|bytes|B\b))"
_PATTERNS = {
    "asked": rf"(?i:allocate|allocating|allocation of(?: size)?) {_SIZE}",  # "Tried to allocate 446.00 MiB"
    "total": rf"total capac\w+ of {_SIZE}|{_SIZE} total capacity",  # "a total capacity of 47.27 GiB"
    "free": rf"{_SIZE} (?:is )?free",  # "of which 357.62 MiB is free"
    "held": rf"this process has {_SIZE}",  # "this process has 7.99 GiB memory in use"
    "allocated": rf"{_SIZE} (?:is allocated by|already allocated)",  # "7.68 GiB is allocated by PyTorch"
    "unused": rf"{_SIZE} is reserved by \w+ but unallocated",  # "38.86 MiB is reserved by PyTorch but unallocated"
    "reserved": rf"{_SIZE} reserved in total",  # "12.18 GiB reserved in total by PyTorch"
}
_PROCESS = rf"Process (\d+) has {_SIZE}"  # "Process 2285809 has 38.86 GiB memory in use"
_XLA_REPORT = "BufferAssignment stats"
_XLA_PATTERNS = {
    "inputs": rf"parameter allocation: +{_SIZE}",  # "parameter allocation:   15.33GiB"
    "temporaries": rf"temp allocation: +{_SIZE}",  # "preallocated temp allocation:    2.53GiB"
    "largest": r"[Ss](?:ubs)?hape: [a-z]{1,4}\d{0,2}(\[[\d,]{1,80}\])",  # "Shape: f32[4096,4096]"; largest first
}


def facts(message: str) -> dict[str, str]:
    """Sizes, and at most one finding: absurd, shared, fragmented, or else own_use (with large for one big tensor)."""
    stated = {
        name: found[found.lastindex or 0] for name, each in _PATTERNS.items() if (found := re.search(each, message))
    }
    sizes = {name: _bytes(text) for name, text in stated.items()}
    known: dict[str, str] = {name: stated[name] for name in ("asked", "total", "free") if name in stated}
    if known.keys() != {"asked", "total", "free"}:
        return known | {"own_use": "yes"}
    asked, total, free = sizes["asked"], sizes["total"], sizes["free"]
    processes = {pid: _bytes(size) for pid, size in re.findall(_PROCESS, message)}
    reserved = sizes.get("reserved", sizes.get("allocated", 0) + sizes.get("unused", 0))
    unused = reserved - sizes.get("allocated", reserved)
    held = sizes.get("held")
    if held is None:
        # In a container the job's own process is listed like any other, under its pid on the host.
        fitting = [pid for pid, size in processes.items() if reserved and size >= 0.99 * reserved]
        held = processes.pop(min(fitting, key=processes.__getitem__)) if fitting else None
    elsewhere = total - free - (reserved + _CONTEXT if held is None else held) if held or reserved else 0
    if held or reserved:
        known["held"] = _written(held or reserved)
    if asked > total:
        return known | {"absurd": "yes"}
    if elsewhere >= _SHARE_OF_OTHERS * total and elsewhere + free >= asked:
        known |= {"shared": "yes", "others": _written(total - free - (held or reserved))}
        if len(processes) >= _PILED_PROCESSES:
            known["piled"] = str(len(processes))
        elif processes:
            pid = max(processes, key=processes.__getitem__)
            known |= {"other_pid": pid, "other_held": _written(processes[pid])}
        return known
    if unused >= _SHARE_UNUSED * total and unused + free >= asked:
        known["unused"] = _written(unused)
        if unused >= asked:
            return known | {"fragmented": "yes"}
    return known | {"own_use": "yes"} | ({"large": "yes"} if asked >= _SHARE_OF_ONE_TENSOR * total else {})


def xla_facts(text: str) -> dict[str, str]:
    """From the last report of a compiled step's buffers. Its inputs include the weights and the optimizer's state."""
    _, heading, report = text.rpartition(_XLA_REPORT)
    if not heading:
        return {}
    known = {name: found[1] for name, each in _XLA_PATTERNS.items() if (found := re.search(each, report))}
    if known.keys() >= {"inputs", "temporaries"} and _bytes(known["inputs"]) > _bytes(known["temporaries"]):
        known["mostly_inputs"] = "yes"
    return known


def _bytes(size: str) -> float:
    number = size.rstrip("KMGTPiBbytes ")
    return float(number) * 1024.0 ** ("KMGTP".find(size[len(number) :].lstrip()[0]) + 1)


def _written(size: float) -> str:
    return f"{size / _GIB:.2f} GiB" if size >= _GIB else f"{size / 2**20:.0f} MiB"
