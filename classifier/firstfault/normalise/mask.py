"""Masks what differs between runs of one fault, and keeps what tells faults apart."""

import re
from functools import lru_cache

from firstfault.normalise.lines import parse_line
from firstfault.normalise.secrets import mask_secrets

_LONGEST_LINE = 420

_VARYING = re.compile(
    # "signal 9", "exitcode: -11", "Xid (PCI:0000:3b:00): 79", "Errno 28", "sm_121a", "403 Client Error"
    r"(?P<code>\b(?i:signal|exit ?code|return ?code|(?:exit )?status(?: code)?|code|errno|error|xid|failure|http)"
    r"(?: \(PCI[^)]{1,20}\))?[ :=\[]{1,4}-?\d{1,3}\b(?![.:]\d)|\b(?:sm_|compute_|gfx)\d\w*|\b[45]\d\d (?=[A-Z]))"
    r"|(?P<url>\b[a-z][a-z\d]{1,8}://[^\s'\"<>)]+)"
    r"|(?P<path>(?<![\w.~+@=-])(?:[A-Z]:\\[^\s'\":]+|[\w.~+@=-]{0,80}(?:/+[\w.~+@=%-]+){2,}/?|[.~]{0,2}/[\w.~+@=-]+"
    r"|[\w.-]{1,80}/[\w.-]{1,80}\.[a-z]\w*))"
    r"|(?P<id>\b0x[\da-fA-F]+|\b[\da-f]{8}-[\da-f-]{27}|\b(?=[a-f]*\d)[\da-f]{8,}\b|\b_Z\w{10,})"
    r"|(?P<word>\b(?:b?float|fp|bf|u?int|utf-?|s|c|ipv|h|hdf|md|sha|mlx|conv|zero-?|boto|urllib|cv|t|x)"
    r"(?:[1-68]|10|16|32|64|86|256)(?:d|py)?\b|(?<![\w.:-])0(?![\w:]|\.\d))"
    r"|\d+(?:[.,:_-]\d+)*(?:e[+-]?\d+)?"
)
_COMMAND = re.compile(r"^\['.*\](?= exits with)")  # DeepSpeed's "['python', 'train.py'] exits with return code = 1"
_REPEATS = re.compile(r"(?<![A-Z])N(?:[, x]+-?N\b)+|([-=*^~#.!])\1{2,}|\[repeated Nx across cluster\].*")


@lru_cache(maxsize=4096)
def mask(text: str) -> str:
    """What the model sees of a message, which may have several lines."""
    text = _COMMAND.sub("[command]", text)
    lines = (_VARYING.sub(_stand_in, mask_secrets(line[:_LONGEST_LINE])) for line in text.split("\n"))
    return " ".join(_REPEATS.sub(_shorten, " ".join(lines)).split())


def mask_printed(text: str) -> str:
    """As `mask`, for lines that may still have their prefixes."""
    return mask("\n".join(parse_line(line.encode(errors="replace")).text for line in text.split("\n")))


def _stand_in(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "code":
            return re.sub(r" \(PCI[^)]*\)", "", found[0])
        case "word":
            return found[0]
        case "url":
            scheme, _, rest = found[0].partition("://")
            return f"{scheme}://{re.sub(r'[0-9][0-9.:]*', 'N', rest.partition('/')[0])}"
        case "path":
            # The last part tells a checkpoint from a data set or a library.
            name = re.sub(r"\d+", "N", re.split(r"[/\\]", found[0].rstrip("/\\"))[-1])
            return f"/dev/shm/{name}" if found[0].startswith("/dev/shm/") else f"/{name}"
        case _:
            return "N"


def _shorten(found: re.Match[str]) -> str:
    return "N, N" if found[0].startswith("N") else found[1] or ""
