"""What a message's wording says of its problem: what it is about, and whether it says enough to be looked up."""

import re
from functools import lru_cache

# Messages that are worded the same whatever they are about: "No module named 'apex'", "KeyError: 'text'".
_SUBJECT = re.compile(
    r"[Nn]o module named \W?(?P<module>\w+)|(?:cannot import name|has no attribute|local variable|keyword argument"
    r"|positional arguments?:|NameError: name|\[Errno 2\] No such file or directory:) ['\"](?P<name>[^'\"]+)"
    r"|KeyError: ['\"](?P<key>[^'\". ]+)['\"]|(?P<command>[\w.+-]+): command not found"
    r"|(?P<library>lib[\w+-]+)\.so\S*: cannot open"
    r"|unrecognized arguments: --(?P<flag>[a-z]+)|metadata was found for (?P<package>\w+)"
)
_IDENTIFIER = re.compile(r"[a-z]_[a-z]|[a-z][A-Z]|[a-z]\.[a-z]|[ '][A-Z][A-Za-z]{2}")
_SHORT_MESSAGE_WORDS = 9


@lru_cache(maxsize=4096)
def subject(masked: str) -> str | None:
    """The module, key, name or file that a stock message is about."""
    if not (found := _SUBJECT.search(masked)):
        return None
    name = found[found.lastgroup or 0].rpartition("/")[2]
    return f"None.{name}" if "'NoneType'" in masked else name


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
