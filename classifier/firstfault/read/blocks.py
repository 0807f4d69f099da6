"""Turns a log's stream into blocks of text, whatever it was compressed with."""

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, cast

from isal import igzip_lib

from firstfault.errors import InputError
from firstfault.read.limit import Read
from firstfault.read.sources import Log, Readable, Unpacked

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 512
_PACKED_BYTES = 64 << 10
DAMAGE = (OSError, zlib.error, cast(type[Exception], igzip_lib.IsalError), lzma.LZMAError, zstd.ZstdError)

_GZIP = b"\x1f\x8b"
_OPENERS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    b"\x28\xb5\x2f\xfd": zstd.ZstdFile,
    b"\x50\x2a\x4d\x18": zstd.ZstdFile,  # pzstd starts with a skippable frame
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ\x00": lzma.LZMAFile,
}
_MAGIC_NUMBERS = tuple(_OPENERS)
_TEXT_BYTES = bytes([*range(7, 16), 27, *range(32, 256)])
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_TEXT_SAMPLE = 4096
_MOST_CONTROL_SHARE = 0.02  # weights and images have 4 to 10 per cent


class Peekable:
    """A stream whose first bytes have been read, and will be read again."""

    def __init__(self, read: Read, size: int) -> None:
        self._read = read
        self.head = b""
        while len(self.head) < size and (more := read(size - len(self.head))):
            self.head += more
        self._unread = self.head

    def read(self, size: int, /) -> bytes:
        if not self._unread:
            return self._read(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


class _Gunzip:
    """Twice as fast as zlib. isal's own file object drops what it had gathered when it meets a cut."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self._member = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)

    def read(self, size: int, /) -> bytes:
        while True:
            packed = b""
            if self._member.eof:  # another member may follow, after padding
                packed = self._member.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._stream.read(_PACKED_BYTES)):
                        return b""
                self._member = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
            is_cut = not packed and self._member.needs_input and not (packed := self._stream.read(_PACKED_BYTES))
            if data := self._member.decompress(packed, size):
                return data
            if is_cut and not self._member.eof:
                raise EOFError


def decompressed(stream: Readable) -> Read:
    """A function that reads the stream's plain bytes. It raises EOFError where a compressed stream is cut short."""
    if isinstance(stream, Unpacked):
        return stream.read
    peeked = Peekable(stream.read, 6)
    if peeked.head.startswith(_GZIP):
        return _Gunzip(peeked).read
    if not peeked.head.startswith(_MAGIC_NUMBERS):
        return peeked.read
    opener = next(opener for magic, opener in _OPENERS.items() if peeked.head.startswith(magic))
    # read1, because read drops what it had gathered when it meets the cut.
    return opener(peeked).read1


class Blocks:
    """Iterates over a log in blocks that end where a line does, without NUL bytes. A binary file has none."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.cut_short = False
        self.binary = False
        self._unpack: Read | None = None
        self._plain = Peekable(self._read, HEAD_BYTES)
        self.head = self._plain.head
        """The first bytes, as they are. The blocks have them too."""

    def _read(self, size: int) -> bytes:
        try:
            self._unpack = self._unpack or decompressed(self._log.stream)
            return b"" if self.cut_short else self._unpack(size)
        except EOFError:
            self.cut_short = True
            return b""
        except DAMAGE as error:
            raise InputError(f"cannot read {self._log.name}: {error}") from error

    def whole(self, most: int) -> bytes:
        """All the bytes as they are, in place of the blocks; or somewhat more than `most`."""
        pieces = []
        while most >= 0 and (piece := self._plain.read(BLOCK_BYTES)):
            pieces.append(piece)
            most -= len(piece)
        return b"".join(pieces)

    def __iter__(self) -> Iterator[bytes]:
        blocks = self._whole_lines()
        first = next(blocks, b"")
        self.binary = _is_binary(first)
        if (first := first.removeprefix(next(filter(first.startswith, _BYTE_ORDER_MARKS), b""))) and not self.binary:
            yield first
            yield from blocks

    def _whole_lines(self) -> Iterator[bytes]:
        pieces: list[bytes | memoryview] = []
        size = 0
        while piece := self._plain.read(BLOCK_BYTES):
            piece = piece.translate(None, b"\0") if 0 in piece else piece
            size += len(piece)
            if size < BLOCK_BYTES:
                pieces.append(piece)
                continue
            if b"\n" not in piece:  # a pipe or a decompressor may hand over less than a line
                pieces, piece = [], b"".join([*pieces, piece])
            end = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r") + 1) or len(piece)
            yield b"".join([*pieces, memoryview(piece)[:end]])
            pieces, size = [piece[end:]], len(piece) - end
        if size:
            yield b"".join(pieces)


def _is_binary(block: bytes) -> bool:
    sample = block[:: len(block) // _TEXT_SAMPLE | 1]
    return len(sample.translate(None, _TEXT_BYTES)) > max(3, _MOST_CONTROL_SHARE * len(sample))
