"""Turns paths into the open logs of one job."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from firstfault.errors import InputError

STANDARD_INPUT = "-"
MAX_FILES = 50_000

# What a job's folder holds beside its logs. Source code and settings name errors that never happened.
_NOT_A_LOG = re.compile(
    r"\.(?:py[ci]?|ipynb|sh|sbatch|ya?ml|toml|cfg|ini|cu|cc|cpp|h|html?|css|js|csv|tsv|md|patch|diff|jinja"
    r"|pth?|ckpt|bin|safetensors|distcp|onnx|gguf|h5|pkl|np[yz]|parquet|arrow|so|png|jpe?g|gif|svg|pdf|wandb)$"
    r"|(?:^|/)(?:(?:\w+_)?(?:config|args|state|tokens|map)|tokenizer|vocab|merges|error|requirements)\.(?:json|txt)$"
    r"|(?:^|/)(?:\.[^/.][^/]*|__pycache__)(?:/|$)",
    re.IGNORECASE,
)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Log(NamedTuple):
    """One file of a job: plain or compressed bytes, read once from start to end."""

    name: str
    stream: Readable


def could_be_log(name: str) -> bool:
    """Whether a file met inside a folder or an archive is worth opening, given its name in there."""
    return not _NOT_A_LOG.search(name)


def natural_order(name: str) -> list[str]:
    """A sort key that puts rank 2 before rank 10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def open_logs(paths: Sequence[str | os.PathLike[str]]) -> Iterator[Log]:
    """Opens one file at a time; each is closed when the next is asked for."""
    try:
        for name in dict.fromkeys(name for path in paths for name in _files(os.fspath(path))):
            if name == STANDARD_INPUT:
                yield Log(name, sys.stdin.buffer)
                continue
            with Path(name).open("rb", buffering=0) as stream:
                yield Log(name, stream)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def _files(path: str) -> list[str]:
    if path == STANDARD_INPUT or not Path(path).is_dir():
        return [path]
    found: list[str] = []
    for folder, _, names in os.walk(path, onerror=_raise):
        files = (Path(folder, name) for name in names)
        found += (str(file) for file in files if could_be_log(str(file)[len(path) :]) and file.is_file())
        if len(found) > MAX_FILES:
            raise InputError(f"{path} holds more than {MAX_FILES:,} files, too many for one job; see firstfault batch")
    return sorted(found, key=natural_order)


def _raise(error: OSError) -> None:
    raise error
