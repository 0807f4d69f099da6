"""The texts that a problem's patterns search. Each is put together when it is first asked for."""

import re
from collections import deque
from functools import cache, cached_property

from firstfault.diagnosis import Frame
from firstfault.explain import calls
from firstfault.explain.failure import Failure
from firstfault.explain.gist import own_rows
from firstfault.explain.sentence import place
from firstfault.frames import own_frame
from firstfault.normalise.quote import quote

_MOST_NEARBY = 12_000
_FIRST_ROWS = 40
_LAST_ROWS = 300
_LONGEST_ROW = 300
_IN_LAST_ROW = r".*\Z"
_LONG_WORD = re.compile(r"(?<!\S)(\S{300})\S+")  # a base64 blob, on which a slot's pattern would take quadratic time
_PHRASES = re.compile(r"""\(\?P<\w+>((?:[\w '"`|:,=/<>!%&@#;~-]|\\[^\w|])+)\)""")  # "(?P<none>NoneType|got None)"
_OPENING = re.compile(r"[\w '\":,=/-]+(?![?*{])")  # "size mismatch for " in "size mismatch for (?P<weight>\S+)"
_FRAME = r'File "([^"\n]+)", line (\d{1,9}), in (\S+)'  # 'File "/app/model.py", line 64, in forward'
_END_OF_FORWARD_TRACE = "python_anomaly_mode"


class Texts:
    def __init__(self, failure: Failure) -> None:
        self._failure = failure

    @cached_property
    def message(self) -> str:
        return _LONG_WORD.sub(r"\1…", "\n".join(own_rows(self._failure)))

    @cached_property
    def nearby(self) -> str:
        return "\n".join([self._failure.text, *self._failure.chain, *self._failure.before()])[:_MOST_NEARBY]

    @cached_property
    def _trace(self) -> str:
        frames, code = self._failure.frames, self._failure.code or [""] * len(self._failure.frames)
        rows = (f"{frame.file} {frame.function}: {line[:200]}" for frame, line in zip(frames, code, strict=False))
        return "\n".join(rows).replace("\\", "/")

    @cached_property
    def calls(self) -> dict[str, str]:
        return calls.facts(self._failure.frames, self._failure.code)

    @cached_property
    def earlier(self) -> str:
        """Its secrets are not masked, which would take longer than all the rest."""
        if not self._failure.place:
            return "\n".join(self._failure.before())
        log, last = self._failure.place
        first = min(_FIRST_ROWS, last)
        printed = log.printed(0, first) + log.printed(max(first, last - _LAST_ROWS), last)
        return "\n".join([_shortened(row) if len(row) > _LONGEST_ROW else row for row in printed.split("\n")])

    @cached_property
    def lower_case(self) -> str:
        """The earlier rows and the traceback, for tests that quote nothing."""
        return f"{self.earlier}\n{self._trace}".lower()

    def forward_place(self) -> str | None:
        """The job's own innermost frame in the forward traceback that autograd's anomaly mode prints."""
        trace = self.earlier.rpartition(_END_OF_FORWARD_TRACE)[0].rpartition("Traceback")[2]
        frame = own_frame([Frame(file, int(line), function) for file, line, function in re.findall(_FRAME, trace)])
        return quote(place(frame)) if frame else None

    def in_trace(self, pattern: str, name: str | int) -> str | None:
        if not self._failure.frames:
            return None
        is_one_group = pattern.startswith("(") and ")|" not in pattern
        if is_one_group and pattern.endswith(_IN_LAST_ROW) and r"\n" not in pattern:
            return search_in(pattern.removesuffix(_IN_LAST_ROW), name, self._trace.rpartition("\n")[2])
        return search_in(pattern, name, self._trace)

    def last_earlier(self, pattern: str, name: str) -> str | None:
        """The value is taken from the matching rows once they are masked."""
        text = self.earlier
        if not search_in(pattern, name, text):
            return None
        found = deque(re.finditer(pattern, text), maxlen=1)[0]
        end = text.find("\n", found.end())
        return search_in(pattern, name, quote(text[text.rfind("\n", 0, found.start()) + 1 : end if end > 0 else None]))


def _shortened(row: str) -> str:
    """At a space, since half a secret would not be known for one."""
    return row[:_LONGEST_ROW].rpartition(" ")[0]


def search_in(pattern: str, name: str | int, text: str) -> str | None:
    """A pattern is compiled only where it must be, since that takes most of a first answer's time."""
    phrases, needed = _plain_parts(pattern)
    if phrases:
        return min([each for each in phrases if each in text], key=text.find, default=None)
    return found[name] if needed in text and (found := re.search(pattern, text)) else None


@cache
def _plain_parts(pattern: str) -> tuple[list[str], str]:
    """The phrases, if the pattern only lists some; otherwise the words that it must start with, if any."""
    if (found := _PHRASES.fullmatch(pattern)) and "\\\\" not in pattern:
        return found[1].replace("\\", "").split("|"), ""
    opening = None if "|" in pattern else _OPENING.match(pattern)
    return [], opening[0] if opening else ""
