"""Fetches the log files that were dragged into an issue.

No request carries credentials. With them, a reporter could link a private repository's file and have it quoted.
"""

import io
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import unquote, urljoin

import requests

from firstfault.errors import InputError
from firstfault.read.archives import MAX_NESTING, members
from firstfault.read.blocks import DAMAGE, Peekable, decompressed
from firstfault.read.sources import Log, Readable, could_be_log
from firstfault_serve.bot.github import Server

MOST_FILES = 5
MOST_BYTES = 25 << 20  # GitHub's own limit
MOST_UNPACKED_BYTES = 256 << 20

_LOG_NAME = re.compile(r"\.(?:txt|log|out|err|debug|jsonl?|gz|tgz|zip)$", re.IGNORECASE)
_STORAGE = r"https://(?:objects\.githubusercontent\.com|github-production-repository-file-5c1aeb\.s3\.amazonaws\.com)/"
_SNIFFED_BYTES = 512
_MOST_REDIRECTS = 3
_TIMEOUT_SECONDS = 20


class Attachment(NamedTuple):
    name: str
    data: bytes


def attached_logs(text: str, server: Server) -> list[str]:
    """Links such as ".../user-attachments/files/123/train.log", or the older ".../OWNER/REPO/files/123/train.log"."""
    link = rf"{re.escape(server.web)}/(?:user-attachments|[\w-]+/[\w.-]+)/files/\d+/(?:[\w.+~-]|%(?!2[fF]))*\w"
    return [url for url in dict.fromkeys(re.findall(link, text)) if _LOG_NAME.search(url) and could_be_log(url)]


def download(url: str, server: Server) -> Attachment:
    name = unquote(url.rpartition("/")[2])
    scheme, _, host = server.web.partition("://")
    # An Enterprise server keeps attachments on its own host, or on a subdomain such as media.HOST.
    allowed = re.compile(rf"{_STORAGE}|{scheme}://(?:[a-z-]+\.)?{re.escape(host)}/")
    try:
        for _ in range(1 + _MOST_REDIRECTS):
            # An `auth` that does nothing keeps requests from looking for one in ~/.netrc.
            with requests.get(
                url, auth=lambda request: request, allow_redirects=False, stream=True, timeout=_TIMEOUT_SECONDS
            ) as response:
                if not response.is_redirect:
                    return Attachment(name, _content(response, name))
                url = urljoin(url, response.headers["location"])
            if not allowed.match(url):
                break
    except requests.RequestException as error:
        raise InputError(f"cannot download {name} ({type(error).__name__})") from error
    raise InputError(f"{name} does not lead to one of GitHub's attachment hosts")


def _content(response: requests.Response, name: str) -> bytes:
    signing_in = response.headers.get("content-type", "").startswith("text/html")
    if response.status_code != 200 or signing_in:
        raise InputError(f"cannot download {name} without signing in (HTTP {response.status_code})")
    data = bytearray()
    for piece in response.iter_content(1 << 16):
        data += piece
        if len(data) > MOST_BYTES:
            raise InputError(f"{name} is larger than {MOST_BYTES >> 20} MB")
    return bytes(data)


def logs_in(attachment: Attachment) -> Iterator[Log]:
    """The file itself, or each log in it if it is an archive.

    Every layer of packing multiplies what a small file can hold. So each layer that is opened here is counted, and
    the readers that come after are left none to open.
    """
    name = attachment.name
    try:
        whole = Peekable(_Allowance(name).unpacking(io.BytesIO(attachment.data)), _SNIFFED_BYTES)
        if _is_compressed(whole.head):
            raise InputError(f"{name} is compressed twice")
        allowance = _Allowance(name)
        for member in members(Log(name, whole), depth=MAX_NESTING):
            if member.stream:
                yield Log(member.name, _AsText(allowance.unpacking(member.stream)))
            elif member.damage and member.name == name:
                raise InputError(f"cannot unpack {name}: {member.damage}")
    except (EOFError, *DAMAGE) as error:
        raise InputError(f"cannot unpack {name}: {error}") from error


def _is_compressed(head: bytes) -> bool:
    try:
        return Peekable(decompressed(io.BytesIO(head)), len(head)).head != head
    except (EOFError, *DAMAGE):
        return True


class _Allowance:
    def __init__(self, name: str) -> None:
        self._name = name
        self._left = MOST_UNPACKED_BYTES

    def unpacking(self, stream: Readable) -> Callable[[int], bytes]:
        read = decompressed(stream)

        def counted(size: int) -> bytes:
            data = read(size)
            self._left -= len(data)
            if self._left < 0:
                raise InputError(f"{self._name} unpacks to more than {MOST_UNPACKED_BYTES >> 20} MB")
            return data

        return counted


class _AsText:
    """A stream behind NULs, which the log reader drops, and in which it finds no sign of packing."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._lead = io.BytesIO(bytes(_SNIFFED_BYTES))
        self._read = read

    def read(self, size: int, /) -> bytes:
        return self._lead.read(size) or self._read(size)
