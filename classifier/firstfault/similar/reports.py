"""The corpus's reports, read into the form in which they are compared."""

import json
import re
from typing import NamedTuple

from firstfault.model.index import Matches
from firstfault.normalise.stems import stems
from firstfault.similar.wording import subject

Words = frozenset[str]

_WORD = re.compile(r"[a-z]+")  # "flash" and "attn" in "flash_attn"
_COMMON_WORDS = (
    "an and are as at be but by can check error for from has have if in is it its no not of on one or set so than that "
    "the this to use was when where which with you your"
)
_COMMON_STEMS = frozenset(_COMMON_WORDS.split())
_IN_EVERY_JOB = frozenset({"python", "pip", "cuda", "pytorch", "torch", "torchrun"})


class CorpusReport(NamedTuple):
    url: str
    title: str
    label: str
    fix: str | None
    helps: str | None
    """Whom the fix helps, of those who see the message: "most", "some" or "few". None without a fix."""
    problem: str
    subject: str | None
    stack: list[str]
    """The libraries and platforms that it is about, as `spaced` writes them."""
    title_words: Words
    fix_words: Words
    problem_words: Words

    @property
    def only_for_its_subject(self) -> bool:
        """For another missing module, "Install decord" is of no use, but "Run from the project's root" may be."""
        fix = (self.fix or "").lower()
        return not fix or bool(self.stack) or "install" in fix or (self.subject or "").lower() in fix

    @classmethod
    def of(cls, record: bytes, label: str) -> "CorpusReport":
        entry = json.loads(record)
        fix = entry["fix"]
        problem = entry.get("problem") or entry["masked"]  # a bundle of format 1 has no problem, stack or helps
        return cls(
            entry["url"],
            entry["title"],
            label,
            fix,
            (entry.get("helps") or "most") if fix else None,
            problem,
            subject(entry["masked"]),
            [spaced(name) for name in entry.get("stack") or () if name not in _IN_EVERY_JOB],
            words(entry["title"]),
            words(fix or ""),
            words(problem),
        )


def words(text: str) -> Words:
    """Stems, without the commonest."""
    return frozenset(stems(text)) - _COMMON_STEMS


def spaced(text: str) -> str:
    """A space before each word, so that `in` finds "slurm" in "slurmstepd", but not "ray" in "array"."""
    return " " + " ".join(_WORD.findall(text.lower()))


def most_alike(matches: Matches, floor: float) -> list[tuple[int, float]]:
    """Best first, down to `floor`."""
    entries, likeness = matches
    order = (-likeness).argsort(kind="stable")[: (likeness >= floor).sum()]
    return list(zip(entries[order].tolist(), likeness[order].tolist(), strict=True))
