"""Shortens a message to what it says of this failure: its names, paths and numbers, without stock hints."""

import re

from firstfault.explain.failure import Failure
from firstfault.normalise.mask import mask

_LONGEST = 280
_KEPT_END = 80
_DETAIL_ROWS = 3
_ROW_START = 30
_MOST_READ = 3000

# "torch.cuda.OutOfMemoryError: ", "queue.Empty"
_CLASS = re.compile(r"(?:\w+\.)*(?P<name>[A-Z_]\w*|error)(?:: *|$)")
_CLASSES_THAT_SAY_NOTHING = frozenset({"RuntimeError", "ValueError", "Exception", "OSError", "Error", "error", "ERROR"})
# "slurmstepd: error: ", "what():  ", "[enforce fail at alloc_cpu.cpp:117] ", "*** "
_PREFIX = re.compile(
    r"^(?:\[ERROR\] |[\w-]*slurmstepd[\w-]*: error: |what\(\): +|[:*>❌] *)+"
    r"|\[enforce fail at \S+\][ .]*(?:err == 0\. )?"
)
# "/venv/lib/python3.12/site-packages/" in front of "flash_attn/_C.so"
_ENVIRONMENT = re.compile(r"(?<![\w.:/-])/[^\s'\"]{1,300}?/(?:site|dist)-packages/")
# "/mnt/team/me/project/data/train.json"; group 1 is its last three parts
_LONG_PATH = re.compile(r"(?<![\w.:/-])(?=[^\s'\"]{90})(?:/[^\s/'\"]+){2,}((?:/[^\s/'\"]+){3})")
_LONG_LIST = re.compile(r"""((?:['"][^'" ]+['"], ){3}['"][^'" ]+['"])(?:, ['"][^'" ]+['"]){2,}""")  # 'a', 'b', 'c', ...
_MANY_NUMBERS = re.compile(r"(?<![\d.])((?:-?[\d.]+, ){6})(?:-?[\d.]+, ){6,}")  # "1, 1152, 278, 2183, 1881, 1426, ..."
_MANGLED = re.compile(r"(\b_Z\w{58})\w+")  # "_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib..."
_SENTENCE_END = re.compile(r"(?<=[\w)\]'\"`][.!?])(?<!e\.g\.)(?<!i\.e\.) +(?=[A-Z`])")  # "full. Tried"
_FACT = re.compile(r"\d|['\"`]\S|\w_\w| --\w")  # "got 100", "'text'", "num_classes", " --fp16"
# "If reserved memory is large try ...", "For debugging consider ...", "See documentation for ..."
_STOCK_HINT = re.compile(
    r"(?:If |Please |See |For (?:more|debugging|further)|To (?:enable|use|debug|fix)|You (?:can|may|should|might)|Hint|"
    r"Try |Consider |Make sure|Check |Compile with|CUDA kernel errors|Search for|This (?:error|can|is|may|could|might)|"
    r"Set |Specify |Alternatively|Note|Supported |Exception raised from|frame #|Traceback|File \")"
)
# "Please set `use_cache=False`.", but not "Please report this to us."
_REMEDY = re.compile(
    r"(?:Please |Try |Consider |Use |Set |Pass |Make sure |You (?:can|should|must|may want to|need to) )"
    r"(?!.*(?i:report|an issue|a bug|\bsee |refer to|visit|contact|the logs?\b|https?://|CUDA_LAUNCH_B|TORCH_USE_CUDA))"
)
_LONGEST_REMEDY = 200


def own_rows(failure: Failure) -> list[str]:
    """The rows that the model read as the message, or that a colon announces. Later ones may be any writer's."""
    first, *later = [row.strip() for row in failure.text[:_MOST_READ].split("\n") if row.strip()] or [""]
    rows = [first]
    for row in later[:_DETAIL_ROWS]:
        if not rows[-1].endswith((":", ",")) and mask(row)[:_ROW_START] not in failure.masked:
            break
        rows.append(row)
    return rows


def gist(failure: Failure) -> str:
    first, *rows = own_rows(failure)
    name, stated = "", _PREFIX.sub("", first).strip(" *")
    if found := _CLASS.match(stated):
        name, stated = found["name"], _PREFIX.sub("", stated[found.end() :])
    if name and not stated and not first.endswith(":") and (source := _source(failure)):
        return _cut(f"{name} from {source}")
    while rows and (not stated or stated.endswith((":", ","))):
        stated = f"{stated} {rows.pop(0)}"
    opening, *others = _SENTENCE_END.split(_tidied(stated))
    others += [part for row in rows for part in _SENTENCE_END.split(_tidied(row))]
    if name and (not opening or failure.label.role == "generic" or name not in _CLASSES_THAT_SAY_NOTHING):
        opening = f"{name}: {opening}" if opening else name
    for other in others:
        if _FACT.search(other) and not _STOCK_HINT.match(other) and len(opening) + len(other[:_KEPT_END]) < _LONGEST:
            opening = f"{opening} {other}"
    if not _FACT.search(opening) and (instruction := remedy(failure)) and _FACT.search(instruction):
        opening = f"{opening} {instruction}"  # "Please make sure you have `sentencepiece` installed"
    return _cut(opening.replace("`", "'"))


def remedy(failure: Failure) -> str | None:
    """The first instruction that follows the message's opening sentence."""
    rows = failure.text[:_MOST_READ].split("\n")[: 1 + _DETAIL_ROWS]
    sentences = [part for row in rows for part in _SENTENCE_END.split(_tidied(row))][1:]
    fitting = (each for each in sentences if len(each) <= _LONGEST_REMEDY and not each.endswith((":", ",")))
    return next((each.rstrip(".!") for each in fitting if _REMEDY.match(each)), None)


def _tidied(text: str) -> str:
    text = _LONG_LIST.sub(r"\1, …", _ENVIRONMENT.sub("", " ".join(text.split())))
    text = _MANY_NUMBERS.sub(r"\1…, ", text) if len(text) > _KEPT_END else text
    return _MANGLED.sub(r"\1…", _LONG_PATH.sub(r"…\1", text))


def _source(failure: Failure) -> str | None:
    """For an exception with no message, the innermost line of code, unless that only raises it."""
    line = failure.code[-1].strip() if failure.code else ""
    return None if line.startswith("raise") else line


def _cut(text: str) -> str:
    """The middle goes, since a long message mostly ends in what was found."""
    if len(text) <= _LONGEST:
        return text
    return f"{text[: _LONGEST - _KEPT_END].rsplit(' ', 1)[0]} … {text[-_KEPT_END:].split(' ', 1)[-1]}"
