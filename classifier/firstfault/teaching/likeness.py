"""Judges whether a message is another occurrence of a taught one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from firstfault.cause.fingerprint import fingerprint
from firstfault.model.bundle import Bundle
from firstfault.model.guess import guess
from firstfault.model.index import Index
from firstfault.similar.wording import says_too_little, subject
from firstfault.taxonomy import NONE
from firstfault.teaching.store import Example
from firstfault.timeline.events import Message, Raised

CLOSE = 0.8
"""From here on, two messages are one message with other details."""

_FEWEST_SHARED_WORDS = 0.05
_AS_ALIKE = 0.05
_SHORTLIST = 8
_CODE = re.compile(r"(?<![\w.])[1-9]\d*\b")  # what masking leaves of numbers: signals, Xids, statuses
# Neither tier tells "status DEGRADED" from "status OK" any better than one project's name from another's.
_GOOD_NEWS = re.compile(
    r"\b(?:ok|okay|good|fine|up|online|alive|active|healthy|normal|nominal|stable|clean|within|pass(?:ed)?|done"
    r"|succe\w+|granted|accepted|acquired|renewed|extended|restored|recovered|resumed|resolved|cleared|reconnected"
    r"|retry(?:ing)?|ignor(?:ed|ing)|skipping|continuing|(?<!not )(?:ready|available|connected|mounted|valid))\b"
)


@dataclass(frozen=True)
class Match:
    message: Message
    example: Example
    likeness: float


class Matcher:
    def __init__(self, bundle: Bundle, examples: Sequence[Example]) -> None:
        """`examples` come oldest first."""
        self._bundle = bundle
        self._examples = examples
        # The index holds no vectors: an example is embedded only once a message shares its words.
        self._index = Index.of_words([example.masked for example in examples], bundle.lexical.vocabulary)

    def close(self, messages: Sequence[Message]) -> Iterator[Match]:
        for message in messages:
            if match := self.nearest(message, CLOSE):
                yield match

    def nearest(self, message: Message, floor: float) -> Match | None:
        """Of the examples that are about as near as the nearest, the latest."""
        entries, cosines = self._index.shortlist(message.masked, self._bundle.lexical.vocabulary)
        embed = self._bundle.encoder.embed
        matches = []
        for hit in sorted(cosines.argsort(kind="stable")[-_SHORTLIST:]):
            example, lexical = self._examples[entries[hit]], float(cosines[hit])
            if lexical >= max(2 * floor - 1, _FEWEST_SHARED_WORDS):  # else the floor is out of reach
                likeness = (lexical + float(embed(example.masked) @ embed(message.masked))) / 2
                if likeness >= floor and not self._differ(example, message):
                    matches.append(Match(message, example, likeness))
        best = max((match.likeness for match in matches), default=0.0)
        return next((match for match in reversed(matches) if match.likeness >= best - _AS_ALIKE), None)

    def _differ(self, example: Example, message: Message) -> bool:
        """Whether two messages that read alike are about different things."""
        if subject(example.masked) != subject(message.masked):
            return True
        codes = [set(_CODE.findall(text)) for text in (example.masked, message.masked)]
        if all(codes) and not codes[0] & codes[1]:
            return True
        taught, seen = (set(_GOOD_NEWS.findall(text.lower())) for text in (example.masked, message.masked))
        if example.label == NONE:
            if taught - seen or (not example.raised and message.traceback and example.masked != message.masked):
                return True
        elif seen - taught and not isinstance(message, Raised):
            return True
        generic = self._bundle.taxonomy[guess(self._bundle, example.masked).label].role == "generic"
        if example.raised and message.traceback and says_too_little(example.masked, generic=generic):
            return fingerprint(message) != example.fingerprint
        return False
