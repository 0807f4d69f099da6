"""The names of hosts and pods, and the lists in which Slurm, pdsh and clush fold those of hosts."""

import re
from itertools import islice, product

_MOST_HOSTS = 1 << 15
_ENTRY = r"[A-Za-z][\w.-]{0,63}(?:\[\d{1,9}(?:[,-]\d{1,9})*\][\w.-]{0,63}){0,4}"
HOST_LIST = rf"{_ENTRY}(?:,{_ENTRY})*"  # "gpu-[01-03,07],login1"
POD_ROLE = "master|worker|launcher|chief|ps|head|evaluator|trainer"  # "llama-worker-1"
# "vllm-7d9f-x2k4q": Kubernetes leaves vowels, 0, 1 and 3 out of a random suffix.
POD_SUFFIX = r"-(?=\d*[a-z])[bcdfghjklmnpqrstvwxz24-9]{5}"


def hosts_in(folded: str) -> list[str]:
    """Nothing, if it is no list or was cut short, as sacct does with a "+"."""
    if not re.fullmatch(HOST_LIST, folded):
        return []
    hosts: list[str] = []
    for entry in re.findall(_ENTRY, folded):
        if len(hosts) >= _MOST_HOSTS:
            break
        pieces = re.split(r"[\[\]]", entry)
        choices = [_numbers(piece) if position % 2 else [piece] for position, piece in enumerate(pieces)]
        hosts += map("".join, islice(product(*choices), _MOST_HOSTS - len(hosts)))
    return hosts


def _numbers(spans: str) -> list[str]:
    ends = (span.split("-") for span in spans.split(","))
    numbers = (f"{number:0{len(span[0])}}" for span in ends for number in range(int(span[0]), int(span[-1]) + 1))
    return list(islice(numbers, _MOST_HOSTS))


def short_name(host: str) -> str:
    """Equal for the names of one host: Slurm leaves out the domain that the kernel or NCCL prints."""
    return host.lower() if host[:1].isdigit() else host.partition(".")[0].lower()


def is_host_name(name: str) -> bool:
    """An export may give any text as a node's name, and scripts put the name into commands."""
    return bool(re.fullmatch(r"[A-Za-z\d][\w.-]{0,252}", name, re.ASCII))
