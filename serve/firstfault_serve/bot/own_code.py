"""Tells whether a traceback fails in the code of the repository that an issue is in, by the folders' names."""

import re
from dataclasses import replace

from firstfault.diagnosis import Cause, Frame
from firstfault.dialects.python import stated_frame
from firstfault.frames import is_own_code

# "/venv/lib/python3.12/site-packages/", or the standard library of an environment that is named after the project
_LIBRARIES = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python\d[\d.]*)/")
# "TensorRT-LLM", "tensorrt_llm"
_SEPARATORS = re.compile(r"[-_.]")


def frame_in(repository: str, cause: Cause) -> Frame | None:
    """The innermost frame of `repository`, with its path from there, unless the reporter's code lies below it."""
    frames = [frame for row in cause.context.split("\n") if (frame := stated_frame(row.strip(" │"))) and frame.line]
    name = _plain(repository.partition("/")[2])
    for frame in reversed(frames):
        if path := _path_in(frame.file, name, is_the_script=frame.file == frames[0].file):
            return replace(frame, file=path)
        if is_own_code(frame.file):
            break
    return None


def _path_in(file: str, name: str, *, is_the_script: bool) -> str | None:
    installed_path, installed = _LIBRARIES.subn("", "/" + file.replace("\\", "/"))
    *folders, _ = parts = installed_path.split("/")
    if installed:  # pytorch installs torch
        return installed_path if folders and _plain(folders[0]) in (name, name.removeprefix("py")) else None
    starts = [position for position, folder in enumerate(folders) if _plain(folder) == name]
    # People keep their own scripts in a checkout, too.
    return "/".join(parts[starts[-1] :]) if starts and not (is_the_script and is_own_code(file)) else None


def _plain(name: str) -> str:
    return _SEPARATORS.sub("", name).lower()
