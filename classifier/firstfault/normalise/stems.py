"""Cuts words to their stems, so that texts can be compared whatever the words' endings."""

import re

_STEM = re.compile(r"([a-z]{2,5})[a-z]*")  # "dimen" in "dimensions"


def stems(text: str) -> list[str]:
    return _STEM.findall(text.lower())
