"""Rewrites a JSON log record as the plain lines that it stands for."""

import json
from typing import Any

_MESSAGE_KEYS = ("message", "msg", "log", "text", "textPayload", "MESSAGE", "event", "line", "body", "data")
_ERROR_KEYS = ("exc_info", "exception", "traceback", "stack_trace", "stacktrace", "exc_text", "stack", "error")
_PREFIXES = (
    ("[pod/{}/-] ", ("host", "hostname", "node", "pod")),
    ("[rank{}]: ", ("rank", "global_rank")),
    ("{} ", ("time", "timestamp", "@timestamp", "asctime", "ts")),
)
_LEVEL_KEYS = ("level", "levelname", "severity")
_LEVELS = {"DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL"}
_MOST_GROWTH = 4  # by the prefix that each line gets

MOST_LINES = 100_000
"""One line is unpacked into no more than these."""


def record_lines(raw: bytes) -> list[bytes]:
    """Nothing, where `raw` is not a log record."""
    if not raw.startswith(b'{"') and not raw.startswith(b'{ "'):
        return []
    try:
        record = json.loads(raw)
    except (ValueError, RecursionError):
        return []
    texts = [text for keys in (_MESSAGE_KEYS, _ERROR_KEYS) if isinstance(text := _first(record, keys), str)]
    if not texts:
        return []
    prefix = "".join(form.format(value) for form, keys in _PREFIXES if _fits(value := _first(record, keys), form))
    level = str(_first(record, _LEVEL_KEYS)).upper()
    lines = "\n".join(texts).splitlines() or [""]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES // 2 : -MOST_LINES // 2] = []
    if len(prefix) * len(lines) > _MOST_GROWTH * len(raw):
        prefix = ""
    if level in _LEVELS:
        lines[0] = f"{level} {lines[0]}"
    return [(prefix + line).encode(errors="replace") for line in lines]


def _first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _fits(value: Any, form: str) -> bool:
    text = str(value)
    if value is None or len(text) > 80 or not text.isprintable():
        return False
    return text.isdecimal() if "rank" in form else " " not in text if "pod" in form else text.count(":") >= 2
