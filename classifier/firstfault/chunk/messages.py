"""Completes a message that is spread over several rows, and finds the row that states it."""

import re
from typing import NamedTuple

from firstfault.chunk.sheet import Sheet
from firstfault.chunk.tracebacks import BOX_END, EXCEPTION, HEADER, Traceback, frame_in, rows_after
from firstfault.normalise.lines import parse_line

# What a report prints around its message.
SCAFFOLDING = re.compile(
    r"frame #\d|Exception raised from|During handling of|The above exception|(?:Original )?Traceback \(most"
    r"|(?:raise|except|assert|return|if|def|import|from|class|with|self\.\w+)[ (.]|error_file *:|[\W\d_]*$"
    r"|Root Cause \(first|\S+ FAILED$|traceback +: To enable|Failures:$|<NO_OTHER|Last error:$"
    r"|Exception in thread \S+(?: \(\w+\))?:$|Exception ignored in|--- Logging error"
)
_BARE = re.compile(r"[\w.]+")  # "AssertionError"
_INTRODUCES_DETAIL = re.compile(r"(?:[:=]|failed\.?|Error\(s\).*)$")  # "Error(s) in loading state_dict for Net:"
_DEFERS = re.compile(r"^[\w.]+:$|following error.{0,40}:$")  # "RuntimeError:", "... because of the following error:"
_NCCL_CLASS = re.compile(r"nccl\w+(?:Error|Usage|Argument): ")
_WRAPS_A_COMPILER = re.compile(
    r"(?:Inductor|PTXAS|Compile)Error: |BackendCompilerFailed: |Error: Error building extension"
)
_COMPILER_ERROR = re.compile(rb"(?:ptxas|nvcc) fatal +: |\d: (?:fatal )?error: |LLVM ERROR: ")
_REASON_REACH = 6000
_GRAPH_REACH = 40_000
_WRAP_SLACK = 20


class Message(NamedTuple):
    row: int
    text: str
    """What to quote."""
    whole: str
    """What the model reads."""


def complete(sheet: Sheet, row: int, text: str, traceback: Traceback | None) -> Message:
    if traceback and _BARE.fullmatch(text):
        return Message(row, text, text if text.endswith("Interrupt") else f"{text}\n{traceback.source}")
    if (reason := _reason(sheet, row, text)) is not None:
        return Message(reason, sheet.line(reason).text, f"{text}\n{sheet.line(reason).text}")
    if (
        traceback
        and BOX_END in traceback.rows[-1]
        and len(text) > len(parse_line(traceback.rows[-1]).text) - _WRAP_SLACK
    ):
        text = " ".join([text, *_following(sheet, row)[:1]])  # Rich wraps the message at its box's width
    detail = _following(sheet, row) if EXCEPTION.match(text) and _INTRODUCES_DETAIL.search(text[-200:]) else []
    whole = "\n".join([text, *detail])
    if not detail or not _DEFERS.search(text):
        return Message(row, text, whole)
    stated = (later for later in range(row + 1, min(row + 5, len(sheet))) if sheet.line(later).text == detail[0])
    return Message(next(stated, row), " ".join([text, *detail]), whole)


def _following(sheet: Sheet, row: int) -> list[str]:
    texts = (parse_line(raw).text for raw in rows_after(sheet, row, 1200)[:4])
    stated = [text for text in texts if text][:2]
    return stated if stated and not SCAFFOLDING.match(stated[0]) else []


def _reason(sheet: Sheet, row: int, text: str) -> int | None:
    """For errors that name only a class, the row that gives the reason."""
    if "NCCL error" in text or _NCCL_CLASS.match(text):
        return _nccl_reason(sheet, row)
    if _WRAPS_A_COMPILER.search(text, 0, 80):
        end = int(sheet.ends[row])
        message = sheet.data[end : end + _REASON_REACH].partition(HEADER)[0]
        return sheet.row_at(end + found.start()) if (found := _COMPILER_ERROR.search(message)) else None
    if text.endswith("Graph execution error:"):  # TensorFlow: a stack, then the reason, then "[[{{node ...}}]]"
        end = int(sheet.ends[row])
        if (node := sheet.data.find(b"[[{{node", end, end + _GRAPH_REACH)) >= 0:
            return next(
                (earlier for earlier in range(sheet.row_at(node) - 1, row, -1) if sheet.raw(earlier).strip()), None
            )
    return None


def _nccl_reason(sheet: Sheet, row: int) -> int | None:
    """It is under "Last error:", or else in the latest warning."""
    start, end = sheet.start(row), int(sheet.ends[row])
    if (heading := sheet.data.find(b"Last error:", end, end + _REASON_REACH // 4)) >= 0:
        first = sheet.row_at(heading) + 1
        for later in range(first, min(first + 8, len(sheet))):
            if sheet.line(later).tag == sheet.line(first - 1).tag and (raw := sheet.raw(later)):
                if not SCAFFOLDING.match(sheet.line(later).text) and not frame_in(raw):
                    return later
                break
    warning = sheet.data.rfind(b"NCCL WARN", max(start - _REASON_REACH, 0), start)
    return sheet.row_at(warning) if warning >= 0 and "remote process" not in sheet.line(row).text else None
