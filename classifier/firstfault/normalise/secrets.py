"""Masks tokens, keys and passwords in text that is about to be shown or stored. docs/secrets.md has the rules."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter

from firstfault.normalise.credentials import MASK, mask_credentials, may_hold_credentials, names_a_secret
from firstfault.normalise.randomness import (
    ALPHABET,
    SHORTEST,
    SHORTEST_PART,
    Span,
    has_both_cases,
    is_name,
    may_be_random,
    random_spans,
)

__all__ = ["MASK", "mask_credentials", "mask_path", "mask_random", "mask_rows", "mask_secrets"]

_KEY_CHARACTERS = ALPHABET + "+/_~!@#$%^&*-"  # base64, and what password generators add
_IN_KEY = f"[{_KEY_CHARACTERS}]"
_ROW_PADDING = " │|\\"
_LONG_WORD = re.compile(rf"{_IN_KEY}{{{SHORTEST},}}")
_WORD = re.compile(rf"{_IN_KEY}{{{SHORTEST_PART},}}")
_REACH = 200  # how far from a string its surroundings are read

# What stands before and after a part of a value.
_ELLIPSES = ("…", "...")  # pytest's "'9f86d081884c...d015a3bf4f1b'"
_QUOTED_PART = re.compile(rf"['\"](?:\+\d|{_IN_KEY}{{{SHORTEST_PART},}}+[ |]*$)", re.MULTILINE)  # "key = '9f86d081884c"
_QUOTED_REST = re.compile(rf"[ |]*{_IN_KEY}{{{SHORTEST_PART},}}+=*['\"]")  # "d015a3bf4f1b', lr=3"
_CUT_AFTER = re.compile(r"…|\.\.\.|['\"]\+\d")  # Rich's "'9f86d081884c'+28"
_ROW_END = re.compile(r"[ |]*(?:[\n│]|\Z)")  # "│ key = '9f86d081884c │"
# "9f86d081884c │\n│ d015a3bf4f1b"
_WRAPPED = re.compile(
    rf"(?<!{_IN_KEY})({_IN_KEY}++)(?=[{re.escape(_ROW_PADDING)}]*\n(?:\[\w+\]:)?[ │|]*({_IN_KEY}++)(?!:))"
)
_ANNOTATION = re.compile(r"[ │|]*└ (?:b?['\"]([^'\"]+))?")  # loguru's "    │     └ 'hunter2'"
_KEY_END = "-----END "
# "Zm9v==\n-----END PRIVATE KEY-----"
_LAST_KEY_ROW = re.compile(rf"[A-Za-z0-9+/]{{1,76}}+=*(?=\n.{{0,200}}{_KEY_END}[A-Z ]*PRIVATE KEY)")
_ALL_DIGITS_ALIKE = bytes.maketrans(b"0123456789", b"1" * 10)
_VARIABLE = re.compile(r"\w*")

_MANGLED = re.compile(r"[\w/]*?(?<![A-Za-z0-9])_Z(?:[NLZ]{1,3}K?|T[VIS]N?)?(?:St)?[1-9]\d?[A-Za-z_]")  # "_ZN3c104cuda"
# "https://a.org/v1/", "with url: /services/", "POST /", "/api/"; but "s3://bucket/" leads to files
_IN_URL = re.compile(
    r"(?:\b(?!(?:s3[an]?|gs|gcs|file|hdfs|abfss?|az|hf)://)\w+://[^\s/]*+|\b(?:ur[li]|endpoint|GET|POST|PUT)\W{1,4}?"
    r"|(?<![\w./-])(?:[\w-]+\.)+(?:com|org|net|io|ai|co)|(?<![\w./-])(?=/(?:api|v\d|(?:web)?hooks?|services)/))"
    r"[/?][^\s'\"]*\Z"
)
# "Runbook: https://wiki/", "https://docs.google.com/document/d/"
_IN_DOCUMENT_LINK = re.compile(
    r"(?:Runbook: https?://[^\s/]+|https://(?:(?:docs|drive|colab\.research)\.google\.com|[\w-]+\.notion\.s(?:o|ite)))"
    r"/[^\s?]*\Z"
)
_IN_PATH = re.compile(r"(?:(?<![\w-])/|/[^\s/'\"]+/|\b[A-Z]:\\\S*)[\w.-]*\Z")  # "/cache/snapshots/"
_FILE_OR_HOST_END = re.compile(r"[\w./+-]*\.[a-z][a-z\d]{0,11}(?![\w+/(-])")  # "/job.err", ".ec2.internal"
_ALIBABA_HOST = re.compile(r"iZ[a-z\d]{9,21}Z")  # "iZbp1a7k2m9p5q8r1s6t3vZ"
_NAMES_A_UUID = re.compile(r"(?:GPU-|MIG-|(?:\b|_)(?i:u?u?id)\W{1,4})\Z")  # "GPU-", "rdzv_id="
_FOLDER_BREAK = re.compile(r"(?<![:/])/")


def mask_secrets(text: str) -> str:
    """Takes text without colour codes, and before it is cut to length: half a secret may not be recognised."""
    if "\n" in text:
        text = _mask_across_rows(text)
    return mask_random(mask_credentials(text))


def mask_rows(rows: Sequence[str]) -> list[str]:
    """For consecutive rows of a log, over which a private key or a wrapped value may run. Quick on many."""
    if not rows:
        return []
    # Most rows differ from an earlier one in their digits alone, so each shape is looked at once.
    shapes = "\n".join(rows).encode(errors="replace").translate(_ALL_DIGITS_ALIKE).split(b"\n")
    wanted = [False] * len(rows)
    for position, pair in enumerate(pairwise([*shapes, b""])):
        if _may_hold_a_secret(*pair):
            wanted[position : position + 2] = True, True
    masked: list[str] = []
    for is_wanted, pairs in groupby(zip(rows, wanted, strict=False), itemgetter(1)):
        run = [row for row, _ in pairs]
        masked += map(mask_secrets, _mask_across_rows("\n".join(run)).split("\n")) if is_wanted else run
    return masked


@lru_cache(maxsize=1 << 12)
def _may_hold_a_secret(shape: bytes, following: bytes) -> bool:
    """Whether a row does, alone or with the next one."""
    row = shape.decode()
    both = f"{row}\n{following.decode()}"
    if "└" in both or _KEY_END in both or may_hold_credentials(row):
        return True
    if _may_be_cut_short(row) and any(_is_cut_short(row, *word.span()) for word in _WORD.finditer(row)):
        return True
    wrapped = _WRAPPED.match(both, len(row.rstrip(_ROW_PADDING).rstrip(_KEY_CHARACTERS)))
    return any(map(may_be_random, _LONG_WORD.findall(row))) or bool(wrapped and may_be_random(wrapped[1] + wrapped[2]))


def mask_path(path: str) -> str:
    """A random name stays, since it is what tells this file from others.

    Each part is masked alone, or a secret would take the rest of the path with it.
    """
    return path if mask_credentials(path) == path else "/".join(map(mask_credentials, _FOLDER_BREAK.split(path)))


def mask_random(text: str, stand_in: Callable[[int], str] = lambda _: MASK) -> str:
    """`stand_in` is given the length of the string that it replaces."""
    words = _WORD if _may_be_cut_short(text) else _LONG_WORD
    spans: list[Span] = []
    for word in words.finditer(text):
        found = random_spans(word[0], words is _WORD and _is_cut_short(text, *word.span()))
        if found and not _MANGLED.match(word[0]):
            spans += ((word.start() + start, word.start() + end) for start, end in found)
    return _replace(text, [span for span in spans if not _is_a_place(text, *span)], stand_in) if spans else text


def _may_be_cut_short(text: str) -> bool:
    if "..." in text or "…" in text or "│" in text:
        return True
    return ("'" in text or '"' in text) and bool(_QUOTED_PART.search(text) or _QUOTED_REST.match(text))


def _is_cut_short(text: str, start: int, end: int) -> bool:
    if text.endswith(_ELLIPSES, 0, start) or _CUT_AFTER.match(text, end):
        return True
    border = text[max(start - _REACH, 0) : start].rstrip(" |")[-1:]
    starts_row, ends_row = border in ("", "\n", "│"), _ROW_END.match(text, end)  # "│ d015a3bf4f1b' │"
    if starts_row and ends_row:
        return border == "│"
    return bool(ends_row and text.endswith(("'", '"'), 0, start)) or bool(
        starts_row and text.startswith(("'", '"', "='", "=='"), end)
    )


def _is_a_place(text: str, start: int, end: int) -> bool:
    """Whether a random string names a file, a folder, a host, a device or a document."""
    before, found = text[max(start - _REACH, 0) : start], text[start:end]
    if _IN_URL.search(before):
        return bool(_IN_DOCUMENT_LINK.search(before))
    if _FILE_OR_HOST_END.match(text, end, end + _REACH) or _ALIBABA_HOST.match(found):
        return True
    return not has_both_cases(found) and bool(
        _IN_PATH.search(before) or ("-" in found and _NAMES_A_UUID.search(before))
    )


def _mask_across_rows(text: str) -> str:
    spans = [*_wrapped(text), *(_annotated(text) if "└" in text else ())]
    if _KEY_END in text:
        spans += (found.span() for found in _LAST_KEY_ROW.finditer(text))
    return _replace(text, spans, lambda _: MASK)


def _wrapped(text: str) -> Iterator[Span]:
    for found in _WRAPPED.finditer(text):
        whole, cut = found[1] + found[2], len(found[1])
        if len(whole) < SHORTEST or _MANGLED.match(whole):
            continue
        for start, end in random_spans(whole):
            head, tail = (found.start() + start, found.end()), (found.start(2), found.start(2) + end - cut)
            if start < cut < end and not _is_a_place(text, head[0], tail[1]):
                ends = re.split("[-_/%]", found[1])[-1], re.split("[-_/%]", found[2])[0]
                if not any(is_name(each) or (each.isdigit() and len(each) < SHORTEST_PART) for each in ends):
                    yield from (head, tail)


def _annotated(text: str) -> Iterator[Span]:
    """The values that loguru prints under a line of code, each in the column of its variable."""
    code, offset = "", 0
    for row in text.split("\n"):
        if not (found := _ANNOTATION.match(row)):
            code = row
        elif found[1] and (variable := _VARIABLE.match(code, row.index("└"))) and names_a_secret(variable[0]):
            yield offset + found.start(1), offset + found.end(1)
        offset += len(row) + 1


def _replace(text: str, spans: list[Span], stand_in: Callable[[int], str]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > done:
            parts += text[done:start], stand_in(end - max(start, done))
            done = end
    return "".join(parts) + text[done:]
