"""Lists the members of archives, and fetches them again for labelling."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

from firstfault.batch.files import File, as_text, open_file, reason
from firstfault.errors import InputError
from firstfault.read.archives import members
from firstfault.read.blocks import BLOCK_BYTES, Blocks, Peekable
from firstfault.read.layouts import could_be_job
from firstfault.read.sources import Log, Readable

MAX_HELD_BYTES = 1 << 30
_LARGE_BYTES = 8 << 20


class Listing(NamedTuple):
    """What an archive holds."""

    packed: bytes
    """Compressed JSON lines, so that a million members take little memory."""
    errors: tuple[tuple[str, str], ...] = ()
    """The name of each damaged archive, which may be a nested one, and what is wrong with it."""

    def files(self, archive: File) -> Iterator[File]:
        # Once a damaged archive is mended, its members are labelled again even if their headers are the same.
        doubt = f" {archive.size} {archive.modified}" if self.errors else ""
        for line in gzip.GzipFile(fileobj=io.BytesIO(self.packed)):
            inner, size, modified, checksum, position, skipped = json.loads(line)
            name, version = archive.name + inner, f"{checksum}{doubt}"
            yield File(name, archive.path, archive.url, size, modified, version, position, skipped=skipped)
        yield from (archive._replace(name=name, error=error) for name, error in self.errors)


def list_archive(archive: File) -> Listing:
    packed = io.BytesIO()
    errors: dict[str, str] = {}
    with gzip.open(packed, "wt", compresslevel=1) as lines:
        try:
            with open_file(archive) as stream:
                for position, member in enumerate(members(Log(archive.name, stream))):
                    name = as_text(member.name)
                    if member.damage or name == archive.name:
                        errors.setdefault(name, member.damage or "it is not a tar or zip archive")
                    else:
                        entry = [name.removeprefix(archive.name), member.size, member.modified, member.checksum]
                        skipped = not (member.stream and could_be_job(name))
                        print(json.dumps([*entry, position, skipped]), file=lines)
        except Exception as error:  # each file system has errors of its own
            errors[archive.name] = reason(error)
    return Listing(packed.getvalue(), tuple(errors.items()))


def fetch(files: Iterable[File]) -> Iterator[tuple[File, Readable]]:
    """Streams members, which come in the order of their archives. What cannot be had fails when it is read."""
    for _, group in groupby(files, lambda file: (file.url, file.path)):
        stored = None
        for file in group:
            stored = stored or _streams(file)
            try:
                name, stream = next((name, stream) for position, name, stream in stored if position == file.position)
            except StopIteration:
                name, stream = "", None
            except Exception as error:
                yield file, Held(error=reason(error)).open()
                continue
            found = stream if file.name.endswith(as_text(name)) else None
            yield file, found or Held(error="its archive changed or failed while it was read").open()


def _streams(file: File) -> Iterator[tuple[int, str, Readable | None]]:
    with open_file(file) as archive:
        for position, member in enumerate(members(Log("", archive))):
            yield position, member.name, member.stream


class Held(NamedTuple):
    """A member's bytes on their way to a worker, and how they ended."""

    data: bytes = b""
    packed: bool = False
    cut_short: bool = False
    error: str | None = None

    def open(self) -> Readable:
        return _Replay(self)


def hold(file: File, stream: Readable, *, waits: bool) -> Held:
    """Reads a member into memory: compressed, if it is large or waits for the rest of its job."""
    packed = waits or file.size > _LARGE_BYTES
    memory, cut_short = io.BytesIO(), False
    sink = gzip.GzipFile(fileobj=memory, mode="wb", compresslevel=1) if packed else memory
    try:
        blocks = iter(lambda: stream.read(BLOCK_BYTES), b"")
        if file.size > _LARGE_BYTES:
            head = Peekable(stream.read, BLOCK_BYTES).head
            blocks = chain([head], () if _is_binary(head) else blocks)
        for block in blocks:
            sink.write(block)
            if memory.tell() > MAX_HELD_BYTES:
                return Held(
                    error=f"it takes over {MAX_HELD_BYTES >> 30} GiB even compressed; unpack it from its archive"
                )
    except EOFError:
        cut_short = True
    except Exception as error:
        return Held(error=reason(error))
    if packed:
        sink.close()
    return Held(memory.getvalue(), packed, cut_short)


def _is_binary(head: bytes) -> bool:
    try:
        next(iter(blocks := Blocks(Log("", io.BytesIO(head)))), None)
    except InputError:
        return False
    return blocks.binary


class _Replay:
    def __init__(self, held: Held) -> None:
        self._held = held
        self._stream = gzip.GzipFile(fileobj=io.BytesIO(held.data)) if held.packed else io.BytesIO(held.data)

    def read(self, size: int, /) -> bytes:
        if self._held.error:
            raise OSError(self._held.error)
        if not (data := self._stream.read(size)) and self._held.cut_short:
            raise EOFError
        return data
