"""Tells from their names which files are one job."""

import re
from collections.abc import Callable

from firstfault.errors import FirstfaultError

Grouping = Callable[[str], str]
"""Gives a file's name the name of its job."""

# "logs/none_fm1355ok/attempt_0/3/stderr.log"
TORCHRUN_FILE = re.compile(r"(?P<run>.*)/attempt_\d+/\d+/[^/]+")
# Open MPI's "out/1/rank.03/stderr"
_RANK_FOLDER = re.compile(r"/rank[._-]?\d+$")
_COMPRESSION = r"(?:\.(?:gz|zstd?|xz|bz2))?$"
# "x.err", "x_stdout.log", "stderr", PBS's "12.OU", and the "o" of SGE's "x.o12"
_STREAM = re.compile(
    rf"(?:(?:^|[._-])(?:std)?(?:out|err|output|error)(?:\.log|\.txt)?|\.(?:OU|ER|o|e)|\.[oe](?P<id>\d+(?:[.-]\d+)?)"
    rf"|\.log){_COMPRESSION}"
)
# "rank_3", "workerlog.3"
_RANK = re.compile(r"(?:rank|workerlog)[._-]?\d+(?:\.txt)?")
# "train_rank0". Without one, "lora_rank8" and "lora_rank16" are a sweep, and not the ranks of one job.
RANK_ZERO = re.compile(r"(?P<prefix>(?P<job>.*[^/])[._-]rank[._-]?)0+")


def grouping(choice: str) -> Grouping:
    """`choice` is "auto", "file", "folder" or a regular expression."""
    named: dict[str, Grouping] = {"auto": by_convention, "file": str, "folder": folder_of}
    if choice in named:
        return named[choice]
    try:
        pattern = re.compile(choice)
    except re.error as error:
        raise FirstfaultError(f"--group-by {choice} is not a regular expression: {error}") from error
    if not pattern.groups:
        raise FirstfaultError(f"--group-by takes auto, file, folder, or a pattern with a (group); got {choice}")

    def by_pattern(name: str) -> str:
        found = pattern.search(name)
        return "/".join(filter(None, found.groups() if found else ())) or by_convention(name)

    return by_pattern


def by_convention(name: str) -> str:
    if torchrun := TORCHRUN_FILE.fullmatch(name):
        return torchrun["run"]
    folder, _, base = name.rpartition("/")
    stream = _STREAM.search(base)
    stem = base[: stream.start()] + (f".{stream['id']}" if stream["id"] else "") if stream else base
    return f"{folder}/{stem}" if stem and not _RANK.fullmatch(stem) else _RANK_FOLDER.sub("", folder)


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def named_like_a_log(name: str) -> bool:
    return bool(_STREAM.search(name.rpartition("/")[2]))
