"""Judges whether two messages are about the same problem."""

import re
from collections.abc import Sequence

import numpy as np

from firstfault.model.lexical import Floats
from firstfault.similar.index import Matches

# Python words these the same way whatever went wrong: "No module named 'apex'", "KeyError: 'text'".
_NAMES_ITS_SUBJECT = re.compile(
    r"(?:ModuleNotFound|Import|Key|Attribute|Name|UnboundLocal)Error: |FileNotFoundError: \[Errno|No module named"
    r"|TypeError: .*(?:keyword|positional) argument"
)
_SUBJECT = re.compile(
    r"(?:named|name|attribute|variable|argument|arguments:|argument:|directory:|KeyError:) ['\"]([^'\"]+)"
)
_IDENTIFIER = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]|[a-z]\.[a-z]")
_SHORT_MESSAGE_WORDS = 12


def subject(masked: str) -> str | None:
    """The module, key or name that a stock Python message is about."""
    if not _NAMES_ITS_SUBJECT.search(masked) or not (found := _SUBJECT.search(masked)):
        return None
    if "KeyError" in masked and "." in found[1]:
        return None  # a weight's name: the layer differs between reports of one problem
    return found[1].partition(".")[0] if "module named" in masked else found[1]


def says_too_little(masked: str, *, generic: bool) -> bool:
    """Whether any number of unrelated faults print this. `generic` is the role of the message's label."""
    if masked.startswith("KeyboardInterrupt"):
        return True
    message = masked.partition(": ")[2].replace("NoneType", "")
    if masked.startswith("KeyError") and "." not in message:
        return generic or not (message.isupper() or _IDENTIFIER.search(message) or re.search(r"\wN", message))
    if masked.startswith("AssertionError ") or masked == "AssertionError":
        return generic
    return generic and len(message.split()) < _SHORT_MESSAGE_WORDS and not _IDENTIFIER.search(message)


def pair_features(matches: Matches, same_label: Sequence[bool]) -> Floats:
    """The input of the bundle's `relevance` head."""
    return np.column_stack([matches.dense, np.sqrt(matches.lexical), same_label]).astype(np.float32)
