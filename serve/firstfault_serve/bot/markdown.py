"""Writes text into GitHub's Markdown so that it stays text.

GitHub finds mentions and references after it has undone backslash escapes. Only code is safe from it.
"""

import re

from firstfault.normalise.lines import clean
from firstfault.normalise.secrets import mask_secrets

_WORD = re.compile(r"(?:`[^`]+`|\S)+")
# "(`nvidia-smi`),", "--max-model-len", "8.9;" but not "@me", "#12", "<b>", "GH-12", "www.example.com" or ":smile:"
_HARMLESS = re.compile(r"[(\"']*(?:`[^`]+`|(?!.*(?i:www\.|gh-\d))(?:[^\W_]|[-.,/=+%'()\"])*)[)\"'.,;:?!]*")
_PUNCTUATED = re.compile(r"(.+?)([.,;:]*)")


def fenced(text: str) -> str:
    text = "\n".join(map(clean, mask_secrets(text).split("\n")))
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def code(text: str) -> str:
    """On one line."""
    return f"`{_one_line(text.replace('`', chr(39))) or ' '}`"


def prose(text: str) -> str:
    """On one line, with each word that GitHub would act on set as code."""
    return _WORD.sub(_harmless, _one_line(text))


def _harmless(word: re.Match[str]) -> str:
    if _HARMLESS.fullmatch(word[0]) or not (parts := _PUNCTUATED.fullmatch(word[0])):
        return word[0]
    return code(parts[1].replace("`", "")) + parts[2]


def _one_line(text: str) -> str:
    return mask_secrets(clean(" ".join(text.split())))


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
