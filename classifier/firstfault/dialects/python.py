"""Python's tracebacks, as the interpreter, Rich, loguru and IPython print them, among the rows of other writers."""

import re
from functools import cache, partial

from firstfault.diagnosis import Frame
from firstfault.dialects.base import GOES_ON, Dialect, Rule, Source, exited
from firstfault.frames import is_own_code
from firstfault.timeline.events import SourceFrame, Traceback
from firstfault.timeline.process import INFO, WARNING

BOX_END = "╰─".encode()  # of a traceback that Rich drew
HEADER = b"Traceback (most recent call"
# "torch.OutOfMemoryError: CUDA out of memory", "KeyboardInterrupt", "queue.Empty"
EXCEPTION = re.compile(
    r"(?:\w+\.)*(?:(?:[A-Z_]\w*)?(?:Error|Exception)|[A-Z]\w*(?:Interrupt|Exit|Iteration))(?:\(\w+\))?(?::|$)"
    r"|(?:[a-z_]\w*\.)+(?:[A-Z][a-z]\w+|error|timeout|gaierror)(?:: |:?$)"
)
# '  File "/app/train.py", line 12, in main', and Rich's "│ /app/train.py:12 in main"
_FRAME = re.compile(
    rb'File \\?"(?P<file>[^"\r\n]{1,400})(?<!\\)\\?", line \d+(?:, in (?P<function>[\w<>.]+))?|\.py:\d+ in \S'
)
_FRAME_FORMS = {
    'File "/app/train.py", line 12, in main': (
        r'File \\?"(?P<file>[^"]{1,400})(?<!\\)\\?", line (?P<line>\d{1,9})(?:,? in (?P<function>[\w<>.]+))?'
    ),
    "/app/train.py:12 in main": r"^(?P<file>\S{1,400}\.py):(?P<line>\d{1,9}) in (?P<function>[\w<>.]+)",
    "File ~/train.py:12, in main(args)": (
        r"^File (?P<file>\S.{0,400}?):(?P<line>\d{1,9})(?:, in (?P<function>[\w<>.]+)|$)"
    ),
    "Cell In[7], line 3, in step(x)": (
        r"^(?P<file>Cell In ?\[\d*\]), line (?P<line>\d{1,9})(?:, in (?P<function>[\w<>.]+))?"
    ),
    "<ipython-input-7-5f2a> in step(x)": (
        r"^(?:Input )?(?P<file>\S{1,400}\.py|<[\w-]+>|In \[\d+\]),? in (?P<function>[\w<>.]+)"
    ),
}
_ARROW = re.compile(
    r"-*> *(?P<line>\d{1,9}) (?P<code>.*)|❱ +(?P<boxed>\d{1,9}) (?P<boxed_code>.*)"
)  # "----> 3 step(x)"
_IPYTHON_ARROW = re.compile(rb"(?:^|[ :-])-> +\d+ ")
_BOXED_CODE = re.compile(r".{0,80}?│ (?:❱| ) +\d+ ".encode())  # "│ ❱ 12 │   step(batch)"
_LISTED_CODE = re.compile(rb" {1,6}\d{1,5} |-+> +\d")  # around IPython's arrow
_CHAIN = re.compile(rb"During handling of the above|The above exception was the direct|Original Traceback")
# The interpreter itself says that it goes on after these.
_BACKGROUND = re.compile(rb"Exception in thread|Exception ignored|--- Logging error|in atexit|never retrieved")
_BACKGROUND_FRAME = re.compile(rb"_bootstrap_inner|_run_finalizers|in emit\b|in __del__")
_PROGRAM_START = re.compile(rb"in <module>|_run_module_as_main|in run_job|in _bootstrap\b|in _wrap\b|in spawn_main")
_HYDRA = b"Error executing job with overrides"  # it cuts its own frames off an uncaught traceback, and exits
_ONLY_RAISES = re.compile(r"raise [\w.]+(?:\(\))?(?: from \w+)?")
_WINDOW_BYTES = 12 << 10
_WIDEST_WINDOW_BYTES = 24 << 20
_ROWS_FROM_FRAME = 8

DIALECT = Dialect(
    rules=[
        Rule(
            "returned non-zero exit status",
            r"returned non-zero exit status (?P<code>\d{1,4})",
            "subprocess.CalledProcessError: Command '['python', 'a.py']' returned non-zero exit status 1.",
            exited,
        ),
        Rule(
            "died with <Signals.",
            r"died with <Signals\.(?P<signal>SIG\w+)",
            "subprocess.CalledProcessError: Command '['python', 'a.py']' died with <Signals.SIGKILL: 9>.",
            exited,
        ),
    ],
    prefixes={"/app/train.py:67: UserWarning:": r"\S{1,300}:\d+:(?= \w*Warning: )"},
    cut_ins={"Fatal Python error": r"(?<=\S)Fatal Python error"},
    framing={
        "During handling of the above exception": r"During handling of|The above exception",
        "Traceback (most recent call last):": r"(?:Original |\w+ {2,}|╭─+ )?Traceback \(most",
        "raise ValueError(": r"(?:raise|except|assert|return|if|def|import|from|class|with|self\.\w+)[ (.]",
        "Exception in thread Thread-3:": r"Exception in thread \S+(?: \(\w+\))?:$",
        "Exception ignored in: <function>": r"Exception ignored in|--- Logging error",
        "usage: train.py [-h] [--timeout TIMEOUT]": r"usage: \S+ \[-|\[--?\w",
        "(Pdb) *** NameError: name 'ls' is not defined": r"(?:(?:\(Pdb\+*\)|ipdb>) )*\*\*\* \w+Error: ",
    },
    not_progress={'  File "/app/train.py", line 12': r'File "|    |\^\^', "UserWarning: deprecated": "[Ww]arn|WARN"},
)


def is_frame(raw: bytes) -> bool:
    return bool(_frame_in(raw)) and b"Error:" not in raw


def is_code(log: Source, row: int) -> bool:
    """Whether a row is source that a traceback or a warning quotes."""
    raw = log.raw(row)
    if _BOXED_CODE.match(raw):
        return True
    if _LISTED_CODE.match(raw) and _IPYTHON_ARROW.search(log.data, log.start(max(row - 4, 0)), log.start(row) + 600):
        return True
    if log.line(row).indent < 2 or not row:
        return False
    previous = log.raw(row - 1) or log.raw(max(row - 2, 0))
    return bool(_frame_in(previous)) or b"Warning: " in previous


def rows_after(log: Source, row: int, size: int = 3000) -> list[bytes]:
    end = log.start(row + 1) - 1
    return log.own_rows(row, end, end + size)


def traceback_before(log: Source, row: int) -> Traceback | None:
    end, size = log.start(row), _WINDOW_BYTES
    rows = log.own_rows(row, end - size, end)
    # Among thousands of ranks, a writer's previous row may be far back.
    if len(rows) < 3 and size < end and log.line(row).tag:
        rows = _far_rows(log, row)
    last = rows[-_ROWS_FROM_FRAME:]
    plain = any(_frame_in(text) or BOX_END in text for text in reversed(last))
    if not plain and not any(map(_IPYTHON_ARROW.search, last)):
        return None
    before = b"\n".join(rows)
    if HEADER not in before and size < end and len(rows) > 40:
        before = b"\n".join(log.own_rows(row, end - 8 * size, end))
    header = first_header = before.rfind(HEADER)
    body = before[before.rfind(b"\n", 0, max(header, 0)) + 1 :] if header >= 0 else b"\n".join(rows[-30:])
    while _CHAIN.search(_introduction(before, first_header)):
        if (earlier := before.rfind(HEADER, 0, first_header)) < 0:
            break
        first_header = earlier
    introduction = _introduction(before, first_header)
    last_of_chain = _last_of_chain(log, row)
    top = (last_of_chain or body)[:900]
    rows = body.split(b"\n")
    innermost, source = _innermost(log, rows)
    return Traceback(
        first_row=_first_row(log, row, rows[0]),
        frames=cache(partial(_frames_among_copies, log, rows, before)),
        printed=partial(_printed, log, rows),
        innermost=innermost,
        outermost=(top.partition(b'File "')[2].partition(b'"')[0]).decode(errors="replace"),
        source=source,
        depth=body.count(b'", line '),
        logged_as=_logged_as(log, introduction),
        follows_another=bool(_CHAIN.search(_introduction(before, header))),
        leads_to_another=bool(last_of_chain),
        reaches_program_start=(
            not plain or _HYDRA in introduction or bool(_PROGRAM_START.search(b"\n".join(top.split(b"\n")[:3])))
        ),
        in_background=bool(_BACKGROUND.search(introduction) or _BACKGROUND_FRAME.search(top[:400])),
    )


def last_traceback(log: Source) -> tuple[int, int | None] | None:
    """Where a log's last traceback starts, and where it states its exception, whatever that is called."""
    if (offset := log.data.rfind(HEADER)) < 0:
        return None
    header = log.row_at(offset)
    last_frame = log.data.rfind(b'", line ', offset, log.start(min(len(log), header + 400)))
    if last_frame < 0:
        return header, None
    frame, tag = log.row_at(last_frame), log.line(header).tag
    for row in range(frame + 1, min(frame + _ROWS_FROM_FRAME, len(log))):
        line = log.line(row)
        if line.tag == tag and re.match(r"[\w.]+(?::|$)", line.text) and line.indent <= log.line(frame).indent:
            return header, row
    return header, None


def _frame_in(raw: bytes) -> re.Match[bytes] | None:
    return _FRAME.search(raw) if b'", line ' in raw or b".py:" in raw else None


def _first_row(log: Source, row: int, first: bytes) -> int:
    offset = log.data.rfind(first, 0, log.start(row))
    return log.row_at(offset) if offset >= 0 else row


def _far_rows(log: Source, row: int) -> list[bytes]:
    tag, end = (log.line(row).tag or "").encode(), log.start(row)
    rows: list[bytes] = []
    floor = max(end - _WIDEST_WINDOW_BYTES, 0)
    while len(rows) < 60 and (found := log.data.rfind(tag, floor, end)) >= 0:
        rows.append(log.raw(earlier := log.row_at(found)))
        end = log.start(earlier)
        if HEADER in rows[-1]:
            break
    return rows[::-1]


def _introduction(text: bytes, header: int) -> bytes:
    if header < 0:
        return b""
    return b"\n".join(text[max(header - 700, 0) : header + 10].split(b"\n")[-3:])


def _logged_as(log: Source, introduction: bytes) -> int:
    *before, header = introduction.split(b"\n")
    own = log.parse(header)
    if own.severity or (own.tag or "").startswith("[rank"):  # PyTorch's hook prints only what nothing caught
        return own.severity
    previous = log.parse(before[-1] if before else b"")
    if GOES_ON.search(previous.text) and previous.severity != INFO:
        return WARNING
    return previous.severity if previous.severity > INFO and "Warning: " not in previous.text else 0


def _last_of_chain(log: Source, row: int) -> bytes:
    """The text from the header of the last traceback that the one at `row` leads to, if any."""
    if not _CHAIN.search(b"\n".join(rows_after(log, row)[:14])):
        return b""
    tracebacks = b"\n".join(rows_after(log, row, 3 * _WINDOW_BYTES)).split(HEADER)
    last = 0
    while last + 1 < len(tracebacks) and _CHAIN.search(tracebacks[last][-400:] + HEADER):
        last += 1
    return tracebacks[last] if last else b""


def _innermost(log: Source, rows: list[bytes]) -> tuple[str, str]:
    frame = ""
    for position in range(len(rows) - 1, -1, -1):
        if not (found := _frame_in(rows[position])) or not found["file"]:
            continue
        file = re.split(rb"[/\\]", found["file"])[-1]
        frame = frame or f"{file.decode(errors='replace')}:{(found['function'] or b'').decode()}"
        following = rows[position + 1] if position + 1 < len(rows) else b""
        # In a flattened log, the code shares the frame's row.
        code = rows[position][found.end() :].strip() or (b"" if _frame_in(following) else following)
        source = log.parse(code).text.partition("^^")[0].strip()
        if not _ONLY_RAISES.fullmatch(source):
            return frame, source
    return frame, ""


def _printed(log: Source, rows: list[bytes]) -> list[str]:
    return [_unprefixed(log, raw) for raw in rows]


def _unprefixed(log: Source, raw: bytes) -> str:
    if raw.startswith(b"  ") and raw.isascii() and len(raw) < 1000 and b"\x1b" not in raw:
        return log.readable(raw)  # most rows of most tracebacks: nothing to lift
    line = log.parse(raw)
    return " " * line.indent + line.text


def _frames_among_copies(log: Source, rows: list[bytes], before: bytes) -> list[SourceFrame]:
    """Where ranks print one traceback at once, without prefixes, its outer frames lie above the last header."""
    frames = _frames(log, rows)
    if not frames or any(is_own_code(each.frame.file) for each in frames):
        return frames
    if not any(before.count(raw) > 1 for raw in rows if b'", line ' in raw):
        return frames
    return [*dict.fromkeys(each for each in _frames(log, before.split(b"\n")) if is_own_code(each.frame.file)), *frames]


def _frames(log: Source, rows: list[bytes]) -> list[SourceFrame]:
    frames: list[SourceFrame] = []
    for raw in rows:
        text = raw.decode(errors="replace") if b'", line ' in raw else _unprefixed(log, raw).strip(" │")
        if frame := stated_frame(text):
            frames.append(SourceFrame(frame, ""))
        elif frames and (arrow := _ARROW.match(text)):
            frame, line = frames[-1].frame, int(arrow["line"] or arrow["boxed"])
            code = (arrow["code"] or arrow["boxed_code"] or "").strip(" │")
            frames[-1] = SourceFrame(Frame(frame.file, frame.line or line, frame.function), code)
        elif frames and not frames[-1].code:
            frames[-1] = SourceFrame(frames[-1].frame, text)
    return [each for each in frames if each.frame.line]


def _cell(file: str) -> str:
    """Older IPython calls a cell "<ipython-input-7-5f2a>" or "In [7]"."""
    return f"Cell In[{found[1]}]" if (found := re.match(r"(?:<ipython-input-|(?:Cell )?In \[)(\d+)", file)) else file


def stated_frame(text: str) -> Frame | None:
    """Its line is 0 where IPython gives that on a later row."""
    if " in " not in text and "line " not in text and not text.startswith("File "):
        return None
    for form in _FRAME_FORMS.values():
        if found := re.search(form, text):
            return Frame(_cell(found["file"]), int(found.groupdict().get("line") or 0), found["function"] or "<module>")
    return None
