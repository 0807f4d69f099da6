"""Finds the files under paths and URLs, and opens them."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from firstfault.errors import InputError
from firstfault.normalise.lines import shown_name
from firstfault.normalise.secrets import mask_secrets
from firstfault.read.archives import worth_opening

# Text that a single job's folder may safely include, but that is no job of its own.
_NO_JOB = re.compile(
    r"(?:^|/)(?:README|LICEN[CS]E|NOTICE|Makefile|Dockerfile|latest|latest_checkpointed_iteration)(?:\.txt|\.rst)?$"
    r"|(?:^|/)events\.out\.tfevents\.|/wandb/(?:[^/]+/logs/)?debug[\w.-]*\.log$|\.(?:slurm|pbs|lock|xml)$"
)
_URL = re.compile(r"[a-zA-Z][\w+.-]+(?:://|::)")
_REMOTE_TIMES = ("LastModified", "mtime", "updated", "last_modified", "created")


class File(NamedTuple):
    name: str
    """A path or a URL. That of an archive's member goes on from the archive's."""
    path: str
    """What to open: for a member, its archive."""
    url: str | None = None
    """Any URL on the remote file system that `path` belongs to."""
    size: int = 0
    modified: float = 0
    version: str = ""
    """Whatever else tells that it changed."""
    position: int | None = None
    """Which member of the archive it is."""
    error: str | None = None


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def could_be_job(name: str) -> bool:
    return not _NO_JOB.search(name)


def as_text(name: str) -> str:
    """Spells out the bytes of a file name that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


@lru_cache(maxsize=64)
def reason(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return " ".join(str(error).split()) or type(error).__name__


def open_file(file: File) -> IO[bytes]:
    return _file_system(file.url)[0].open(file.path, "rb") if file.url else Path(file.path).open("rb")


def root_of(path: str) -> str:
    """One spelling for a path, whichever folder the command is run from."""
    if is_url(path):
        return path.rstrip("/")
    if not Path(path).exists():
        raise InputError(f"cannot read {path}: No such file or directory")
    return os.path.abspath(path)  # noqa: PTH100  (resolve would rename what is reached through a link)


def walk(root: str) -> Iterator[File | None]:
    """The files under a root, with None for each that is skipped. A file named outright is never skipped."""
    if is_url(root):
        return _walk_remote(root)
    if Path(root).is_dir():
        return _walk_folder(root, [Path(root).resolve()])
    if not Path(root).is_file():
        raise InputError(f"cannot read {root}: batch reads files and folders, not pipes or devices")
    return iter([_local_file(root)])


def _walk_folder(folder: str, covered: list[Path]) -> Iterator[File | None]:
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                yield from _walk_entry(entry, covered)
    except OSError as error:
        yield File(as_text(folder), folder, error=reason(error))


def _walk_entry(entry: os.DirEntry[str], covered: list[Path]) -> Iterator[File | None]:
    try:
        is_folder = entry.is_dir()
        wanted = not entry.name.startswith(".") if is_folder else worth_opening(entry.name) and could_be_job(entry.path)
        if wanted and entry.is_symlink():
            # "latest.log" and links that loop lead to what is read anyway.
            target = Path(os.path.realpath(entry.path, strict=True))
            wanted = not any(target.is_relative_to(each) or each.is_relative_to(target) for each in covered)
            covered += [target] if wanted and is_folder else []
        if wanted and is_folder:
            yield from _walk_folder(entry.path, covered)
        else:
            yield _local_file(entry.path) if wanted and entry.is_file() else None
    except OSError as error:
        yield File(as_text(entry.path), entry.path, error=reason(error))


def _local_file(path: str) -> File:
    status = os.stat(path)  # noqa: PTH116  (making a Path costs more than the call)
    return File(as_text(path), path, size=status.st_size, modified=status.st_mtime)


@cache
def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    system, path = fsspec.url_to_fs(url)
    return system, path.rstrip("/")


def _walk_remote(url: str) -> Iterator[File | None]:
    try:
        system, root = _file_system(url)
        system.invalidate_cache()
        listing = system.glob(root, detail=True) if "*" in root else system.find(root, detail=True)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # each file system has errors of its own
        raise InputError(f"cannot list {shown_name(url)}: {mask_secrets(reason(error))}") from error
    if not listing:
        raise InputError(f"cannot read {shown_name(url)}: there are no files at this URL")
    prefix = url.removesuffix(root) if url.endswith(root) else system.unstrip_protocol("")
    for path, details in listing.items():
        if details.get("type", "file") != "file" or path.endswith("/"):
            continue
        if path != root and not (worth_opening(path.removeprefix(root)) and could_be_job(path)):
            yield None
            continue
        size, version = details.get("size") or 0, str(details.get("ETag", ""))
        yield File(as_text(prefix + path), path, url, size, _remote_time(details), version)


def _remote_time(details: dict[str, Any]) -> float:
    when = next(filter(None, map(details.get, _REMOTE_TIMES)), 0)
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    return when.timestamp() if isinstance(when, datetime) else float(when)
