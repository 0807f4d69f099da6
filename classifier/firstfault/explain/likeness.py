"""Measures how like a message each of some example messages is, by the words and word pairs that they share."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise, product
from math import sqrt

from firstfault.normalise.stems import stems

Term = str | tuple[str, str]

_MOST_READ = 700
_FEWEST_TERMS = 8  # a shorter message is in too many examples
# Tells users apart, not problems: the name in "KeyError: 'text'", "--lr", "/data/a.json", "torch.jit.frontend."
_PARTICULAR = re.compile(r""" (?:--[^ ]*|'[^' ]+'|"[^" ]+"|[^ /]*/[^ /]*/[^ ]*|(?<=^ )(?:\w+\.)+(?=\w+:))""")
_SAY_NOTHING = re.compile(r" (?:runtimeerror|valueerror|exception|error|oserror|the|an)\b")  # " runtimeerror"
_SMALL_WORDS = (
    *("and", "are", "as", "at", "be", "but", "by", "can", "canno", "for", "from", "got", "has", "have", "in", "is"),
    *("it", "must", "no", "not", "of", "on", "or", "shoul", "that", "this", "to", "was", "with", "you", "your"),
)
_NOT_TERMS = frozenset({*_SMALL_WORDS, *product(_SMALL_WORDS, repeat=2)})


def terms(message: str) -> set[Term]:
    words = stems(_SAY_NOTHING.sub(" ", _PARTICULAR.sub(" ", " " + message[:_MOST_READ].lower())))
    found: set[Term] = {*words, *pairwise(words)}
    return found - _NOT_TERMS


class Examples:
    def __init__(self, messages: Sequence[str]) -> None:
        self._sizes: list[int] = []
        self._having: defaultdict[Term, list[int]] = defaultdict(list)
        for position, each in enumerate(map(terms, messages)):
            self._sizes.append(len(each))
            for term in each:
                self._having[term].append(position)

    def likeness(self, message: set[Term], least: float) -> dict[int, float]:
        """By position: the mean of the cosine and the share of the shorter text, since either may add hints at length.

        Most that are below `least` are left out.
        """
        shared = Counter(chain.from_iterable(filter(None, map(self._having.get, message))))
        sizes, length = self._sizes, max(len(message), _FEWEST_TERMS)
        return {
            each: (count / min(sizes[each], length) + count / sqrt(sizes[each] * len(message))) / 2
            for each, count in shared.items()
            if count >= least * sizes[each] or count >= least * length
        }
