"""Tells a string that was drawn at random, as keys are, from one that a person wrote, as names are."""

import math
import re
import string
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

Span = tuple[int, int]

ALPHABET = string.digits + string.ascii_letters
TABLE = Path(__file__).with_name("character_pairs.txt")
"""For each character, the surprise in bits at each next one in a name. scripts/character_pairs.py writes it."""

SHORTEST = 16
SHORTEST_PART = 8  # of a value that is known to be cut short

_SHORTEST_IN_ONE_CASE = 20  # an address has 16 hex digits
_BITS = 6  # by which a string must be likelier as a key than as a name
_SEPARATOR_BITS = 3  # names have far more of "-", "_" and "/" than base64 has

_PIECE = re.compile(r"[A-Za-z0-9]+")
_SEPARATORS = ("-", "_", "/")
_MAY_BE_RANDOM = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]|(?<![A-Za-z0-9])[A-Za-z0-9]{20}|-[0-9a-f]{12}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")
_LONG_HEX = re.compile(r"[0-9a-f]{24,}|[0-9A-F]{24,}")  # also with no separator before it: "0x9f86d081...", "\n9f86..."
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORDS = re.compile(r"(?:[a-z]{3,}|[A-Z]{4,}|[A-Z][a-z]{3,})(?:[A-Z][a-z]{2,})*[A-Z]*[0-9]{0,2}")  # "RuntimeError"


@lru_cache(maxsize=1 << 12)
def random_spans(word: str, partial: bool = False) -> tuple[Span, ...]:
    """The random parts of a string without spaces. They may overlap."""
    if not (partial or may_be_random(word)):
        return ()
    pieces = list(_PIECE.finditer(word))
    return (
        *(found.span() for found in _UUID.finditer(word)),
        *(found.span() for found in _LONG_HEX.finditer(word) if not (found[0].isdigit() or found[0].isalpha())),
        *(piece.span() for piece in pieces if _is_random_in_one_case(piece[0], partial)),
        *(_random_in_both_cases(word, pieces, partial) if has_both_cases(word) else ()),
    )


@lru_cache(maxsize=1 << 12)
def may_be_random(word: str) -> bool:
    """A quick test that most paths and names fail. It treats all digits alike."""
    return len(word) >= SHORTEST and bool(_MAY_BE_RANDOM.search(word))


def has_both_cases(text: str) -> bool:
    return text != text.lower() and text != text.upper()


def is_name(text: str) -> bool:
    return bool(_WORDS.fullmatch(text)) and _evidence(text) < 0


def _is_random_in_one_case(piece: str, partial: bool) -> bool:
    if len(piece) < (SHORTEST_PART if partial else _SHORTEST_IN_ONE_CASE) or piece.isdigit() or has_both_cases(piece):
        return False
    if _HEX.fullmatch(piece):
        return not piece.isalpha()
    return not piece.startswith("0x") and _evidence(piece, 26 if piece.isalpha() else 36) >= _BITS


def _random_in_both_cases(word: str, pieces: list[re.Match[str]], partial: bool) -> Iterator[Span]:
    """A key in base64 is several pieces, and its short ones prove nothing alone."""
    shortest, bits = (SHORTEST_PART, _BITS // 3) if partial else (SHORTEST, _BITS)
    joins = [-_SEPARATOR_BITS if word.startswith(_SEPARATORS, piece.end()) else 0 for piece in pieces]
    for first, last in _best_runs([_evidence(piece[0]) for piece in pieces], joins, bits):
        core = word[pieces[first].start() : pieces[last].end()]
        if not has_both_cases(core) or max(map(len, re.split("[-_/]", core))) < shortest * 3 // 8:
            continue
        while first and not is_name(pieces[first - 1][0]):
            first -= 1
        while last + 1 < len(pieces) and not is_name(pieces[last + 1][0]):
            last += 1
        start, end = pieces[first].start(), pieces[last].end()
        if len(core) >= shortest * 3 // 4 and end - start >= shortest:
            yield start, end


def _best_runs(scores: list[float], joins: list[int], least: float) -> Iterator[Span]:
    """The first and last position of each run whose sum reaches `least`, as Kadane's algorithm finds them."""
    first, last, total, best = 0, 0, 0.0, -math.inf
    for position, (score, join) in enumerate([*zip(scores, joins, strict=True), (-math.inf, 0)]):
        total += score
        if total > best:
            last, best = position, total
        total += join
        if total < 0 or total < best - 4 * _BITS:
            if best >= least:
                yield first, last
            first, total, best = position + 1, 0.0, -math.inf


@lru_cache(maxsize=1 << 12)
def _evidence(piece: str, alphabet: int = len(ALPHABET)) -> float:
    """The bits by which letters and digits are likelier as a draw from so many characters than as a name."""
    return sum(map(_surprise().__getitem__, pairwise(piece))) - (len(piece) - 1) * math.log2(alphabet)


@cache
def _surprise() -> dict[tuple[str, str], int]:
    rows = zip(ALPHABET, TABLE.read_text(encoding="ascii").split(), strict=True)
    return {(first, second): int(bits, 16) for first, row in rows for second, bits in zip(ALPHABET, row, strict=True)}
