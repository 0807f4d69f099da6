"""Tells which issues a text links, however it spells them."""

import re

from firstfault_serve.bot.payloads import REPOSITORY_NAME

# ".../pytorch/pytorch/issues/12#issuecomment-3", "pytorch/pytorch#12", "#12", "GH-12"; but not "frame #12"
_REFERENCE = re.compile(
    rf"(?:(?<![\w.-])(?P<repository>{REPOSITORY_NAME})(?:/(?:issues|pull|discussions)/|#)|(?<!\w)(?<!frame )(?:#|gh-))"
    r"(?P<number>\d{1,9})\b",
    re.IGNORECASE,
)


def references(text: str, repository: str) -> set[str]:
    """Each as "owner/name#12", in lower case. `repository` is the one that a bare "#12" belongs to."""
    return {f"{found['repository'] or repository}#{found['number']}".lower() for found in _REFERENCE.finditer(text)}


def short_name(url: str) -> str:
    """An issue's address as "owner/name#12". Any other address stays as it is."""
    found = _REFERENCE.search(url)
    return f"{found['repository']}#{found['number']}" if found and found["repository"] else url
