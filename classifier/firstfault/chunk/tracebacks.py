"""Reads the Python traceback that ends at a row, among the rows of other writers."""

import re
from dataclasses import dataclass

from firstfault.chunk.sheet import Sheet
from firstfault.normalise.lines import parse_line

BOX_END = "╰─".encode()  # of a traceback that Rich drew
HEADER = b"Traceback (most recent call"
# "torch.OutOfMemoryError: CUDA out of memory", "KeyboardInterrupt", "queue.Empty"
EXCEPTION = re.compile(
    r"(?:\w+\.)*(?:(?:[A-Z_]\w*)?(?:Error|Exception)|[A-Z]\w*(?:Interrupt|Exit|Iteration))(?:\(\w+\))?(?::|$)"
    r"|(?:[a-z_]\w*\.)+(?:[A-Z][a-z]\w+|error|timeout|gaierror)(?:: |:?$)"
)
# '  File "/app/train.py", line 12, in main', and Rich's "│ /app/train.py:12 in main"
_FRAME = re.compile(
    rb'File \\?"(?P<file>[^"\r\n]{1,400}?)\\?", line \d+(?:, in (?P<function>[\w<>.]+))?|\.py:\d+ in \S'
)
_CHAIN = re.compile(rb"During handling of the above|The above exception was the direct|Original Traceback")
# The interpreter itself says that it goes on after these.
_BACKGROUND = re.compile(rb"Exception in thread|Exception ignored|--- Logging error|in atexit|never retrieved")
_BACKGROUND_FRAME = re.compile(rb"_bootstrap_inner|_run_finalizers|in emit\b|in __del__")
_GOES_ON = re.compile(r"\b(?:[Rr]etry|[Aa]ttempt \d|[Ff]all(?:ing)? ?back|[Ss]kipping|[Ii]gnoring|[Cc]ontinuing)")
_PROGRAM_START = re.compile(rb"in <module>|_run_module_as_main|in run_job|in _bootstrap\b|in _wrap\b|in spawn_main")
_WINDOW_BYTES = 12 << 10
_WIDEST_WINDOW_BYTES = 24 << 20
_ROWS_FROM_FRAME = 8


@dataclass(frozen=True, slots=True)
class Traceback:
    rows: list[bytes]
    """From the header to the row before the message."""
    frame: str
    """The innermost frame, as file name and function."""
    source: str
    """The innermost line of code that does more than raise."""
    introduction: bytes
    """The rows that precede the first traceback of its chain."""
    logged_as: int
    """The severity of the logger's line that introduces it, if one does."""
    follows_another: bool
    leads_to_another: bool
    reaches_program_start: bool
    """A traceback that was caught and printed starts where it was caught."""
    in_background: bool


def frame_in(raw: bytes) -> re.Match[bytes] | None:
    return _FRAME.search(raw) if b'", line ' in raw or b".py:" in raw else None


def own_rows(sheet: Sheet, row: int, start: int, end: int) -> list[bytes]:
    """The rows between two offsets that the writer of `row` printed. They are whole: half a secret is not masked."""
    first, last = sheet.row_at(start), min(sheet.row_at(end - 1), len(sheet) - 1)
    rows = sheet.data[sheet.start(first + (sheet.start(first) < start)) : sheet.ends[last] if end else 0].splitlines()
    tag = (sheet.line(row).tag or "").encode()
    if not tag or tag not in sheet.raw(row):
        return [text for text in rows if text]
    if tag[:1].isdigit() and tag.endswith(b":"):
        return [text for text in rows if text.lstrip().startswith(tag)]
    return [text for text in rows if tag in text]


def rows_after(sheet: Sheet, row: int, size: int = 3000) -> list[bytes]:
    return own_rows(sheet, row, int(sheet.ends[row]), int(sheet.ends[row]) + size)


def traceback_before(sheet: Sheet, row: int) -> Traceback | None:
    end, size = sheet.start(row), _WINDOW_BYTES
    rows = own_rows(sheet, row, end - size, end)
    # Among thousands of ranks, a writer's previous row may be far back.
    if len(rows) < 3 and size < end and sheet.line(row).tag:
        rows = _far_rows(sheet, row)
    if not any(frame_in(text) or BOX_END in text for text in rows[-_ROWS_FROM_FRAME:]):
        return None
    before = b"\n".join(rows)
    if HEADER not in before and size < end and len(rows) > 40:
        before = b"\n".join(own_rows(sheet, row, end - 8 * size, end))
    header = first_header = before.rfind(HEADER)
    body = before[before.rfind(b"\n", 0, max(header, 0)) + 1 :] if header >= 0 else b"\n".join(rows[-30:])
    while (
        _CHAIN.search(_introduction(before, first_header)) and (earlier := before.rfind(HEADER, 0, first_header)) >= 0
    ):
        first_header = earlier
    introduction = _introduction(before, first_header)
    last_of_chain = _last_of_chain(sheet, row)
    top = (last_of_chain or body)[:900]
    rows = body.split(b"\n")
    frame, source = _innermost(rows)
    return Traceback(
        rows=rows,
        frame=frame,
        source=source,
        introduction=introduction,
        logged_as=_logged_as(introduction),
        follows_another=bool(_CHAIN.search(_introduction(before, header))),
        leads_to_another=bool(last_of_chain),
        reaches_program_start=bool(_PROGRAM_START.search(b"\n".join(top.split(b"\n")[:3]))),
        in_background=bool(_BACKGROUND.search(introduction) or _BACKGROUND_FRAME.search(top[:400])),
    )


def message_row(sheet: Sheet, header: int, limit: int) -> int | None:
    """Where the traceback that starts at row `header` states its exception, whatever that is called."""
    tag = sheet.line(header).tag
    last_frame = sheet.data.rfind(b'", line ', sheet.start(header), sheet.start(min(limit, header + 400)))
    if last_frame < 0:
        return None
    frame = sheet.row_at(last_frame)
    for row in range(frame + 1, min(frame + _ROWS_FROM_FRAME, len(sheet))):
        line = sheet.line(row)
        if line.tag == tag and re.match(r"[\w.]+(?::|$)", line.text) and line.indent <= sheet.line(frame).indent:
            return row
    return None


def _far_rows(sheet: Sheet, row: int) -> list[bytes]:
    tag, end = (sheet.line(row).tag or "").encode(), sheet.start(row)
    rows: list[bytes] = []
    floor = max(end - _WIDEST_WINDOW_BYTES, 0)
    while len(rows) < 60 and (found := sheet.data.rfind(tag, floor, end)) >= 0:
        rows.append(sheet.raw(earlier := sheet.row_at(found)))
        end = sheet.start(earlier)
        if HEADER in rows[-1]:
            break
    return rows[::-1]


def _introduction(text: bytes, header: int) -> bytes:
    if header < 0:
        return b""
    return b"\n".join(text[max(header - 700, 0) : header + 10].split(b"\n")[-3:])


def _logged_as(introduction: bytes) -> int:
    *before, header = introduction.split(b"\n")
    own, previous = parse_line(header), parse_line(before[-1] if before else b"")
    if own.severity or (own.tag or "").startswith("[rank"):  # PyTorch's hook prints only what nothing caught
        return own.severity
    if _GOES_ON.search(previous.text) and previous.severity != 1:
        return 2
    return previous.severity if previous.severity > 1 and "Warning: " not in previous.text else 0


def _last_of_chain(sheet: Sheet, row: int) -> bytes:
    """The text from the header of the last traceback that the one at `row` leads to, if any."""
    if not any(_CHAIN.search(text) for text in rows_after(sheet, row)[:14]):
        return b""
    tracebacks = b"\n".join(rows_after(sheet, row, 3 * _WINDOW_BYTES)).split(HEADER)
    last = 0
    while last + 1 < len(tracebacks) and _CHAIN.search(tracebacks[last][-400:] + HEADER):
        last += 1
    return tracebacks[last] if last else b""


def _innermost(rows: list[bytes]) -> tuple[str, str]:
    frame = ""
    for position in range(len(rows) - 1, -1, -1):
        if not (found := frame_in(rows[position])) or not found["file"]:
            continue
        file = re.split(rb"[/\\]", found["file"])[-1]
        frame = frame or f"{file.decode(errors='replace')}:{(found['function'] or b'').decode()}"
        following = rows[position + 1] if position + 1 < len(rows) else b""
        # In a flattened log, the code shares the frame's row.
        code = parse_line(rows[position][found.end() :]).text or (
            "" if frame_in(following) else parse_line(following).text
        )
        source = code.partition("^^")[0].strip()
        if not re.fullmatch(r"raise [\w.]+(?:\(\))?(?: from \w+)?", source):
            return frame, source
    return frame, ""
