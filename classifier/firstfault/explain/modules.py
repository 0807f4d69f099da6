"""Tells what a module that could not be imported is: a known package, a part of one, or the job's own code."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import rtoml

from firstfault.diagnosis import Frame
from firstfault.frames import is_own_code

SLOTS = ("top", "package", "how_to_get", "own_module", "project_root", "submodule", "shadowed", "extension")

_SEPARATORS = re.compile(r"[-_.]+")  # pip reads "flash_attn" as "flash-attn"


@cache
def _known() -> dict[str, Any]:
    return rtoml.loads(Path(__file__).with_name("modules.toml").read_text(encoding="utf-8"))


@cache
def _changes() -> dict[str, str]:
    return {name: text for names, text in _known()["changes"].items() for name in names.split()}


def change(module: str | None, kind: str | None, name: str | None) -> str | None:
    """What became of a name that a module, a class or a function no longer has."""
    owners = (module, module and module.partition(".")[0], kind) if name else ()
    return next(filter(None, (_changes().get(f"{owner}.{name}") for owner in owners if owner)), None)


def known_package(name: str) -> str | None:
    """A name from a log may be that of a private package, which anyone can take on PyPI."""
    packages = (*_known()["same_name"], *_known()["renamed"].values())
    return name if _normalised(name) in map(_normalised, packages) else None


def _normalised(package: str) -> str:
    return _SEPARATORS.sub("-", package).lower()


def facts(module: str, frames: Sequence[Frame]) -> dict[str, str]:
    """`package` is set for known packages alone: a guessed name could install a stranger's code."""
    if not module:
        return {}
    known, (top, _, inner) = _known(), module.partition(".")
    found = {"top": top} | ({"submodule": inner} if inner else {})
    if package := known["renamed"].get(module) or known["renamed"].get(top) or (top in known["same_name"] and top):
        found["package"] = package
    if note := known["notes"].get(module) or (not inner and known["notes"].get(top)):
        return found | {"how_to_get": note}
    if module.endswith(tuple(known["extension_endings"])):
        return found | {"extension": module}
    importer = next((frame for frame in reversed(frames) if not frame.file.startswith("<")), None)
    by_own_code = importer is None or is_own_code(importer.file)
    if by_own_code and top in known["usual_own_names"] and (inner or not package):
        return found | {"own_module": top} | ({"shadowed": top} if package else {})
    if not package:
        for frame in frames:
            if is_own_code(frame.file) and top in (parts := PureWindowsPath(frame.file).parts[:-1]):
                root = PureWindowsPath(*parts[: len(parts) - 1 - parts[::-1].index(top)]).as_posix()
                return found | {"own_module": top, "project_root": root}
    return found
