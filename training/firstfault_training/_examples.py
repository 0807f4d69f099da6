"""Builds the data set of labelled messages from a data folder. docs/training.md describes the folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from datasets import Dataset

from firstfault.errors import InputError
from firstfault.normalise.mask import mask_printed
from firstfault.taxonomy import FINISHED, HARMLESS, NONE, UNKNOWN, WRAPPER, Taxonomy
from firstfault_training._jsonl import read_jsonl
from firstfault_training._labelled_logs import owner_of
from firstfault_training._samples import fold_of

COSTLY_LABELS = ("gpu.hardware", "comm.transport", "scheduler.node_failure", "scheduler.preempted")
"""Rare in the labelled logs, so their reports are measured apart."""
REAL_WEIGHT = 3
"""How many written examples a real one counts as."""
NEVER_HELD_OUT = -1


class Example(TypedDict):
    text: str
    masked: str
    label: str
    """A failure label, or one of the classes for lines that are no failure."""
    problem: str
    record: str
    """For a corpus entry, what the bundle's index keeps of it; else empty, like `problem`."""
    is_real: bool
    """Whether it is from a labelled log or page, and not from the data folder."""
    fold: int


def example(text: str, label: str, *, masked: str | None = None, source: str = "") -> Example:
    """An example with a `source` is real, and goes into that source's fold."""
    masked = mask_printed(text) if masked is None else masked
    return Example(
        text=text,
        masked=masked,
        label=HARMLESS if label == NONE else label,
        problem="",
        record="",
        is_real=bool(source),
        fold=fold_of(owner_of(source) if source else masked),
    )


def load_messages(path: Path) -> Iterator[Example]:
    """Real messages, one JSON object a line, with `text`, `label` and `source`."""
    for number, row in enumerate(read_jsonl(path), 1):
        if not isinstance(row, dict) or not all(isinstance(row.get(key), str) for key in ("text", "label", "source")):
            raise InputError(f"row {number} of {path} needs a text, a label and a source")
        yield example(row["text"], row["label"], source=row["source"])


def load_examples(data: Path) -> Iterator[Example]:
    for path in sorted(data.glob("corpus/*.jsonl")):
        for entry in read_jsonl(path):
            yield _corpus_example(entry) if "label" in entry else example(entry["signature"], HARMLESS)
    for path in sorted(data.glob("messages/*.txt")):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        yield from (
            example(line.replace("\\n", "\n"), path.stem)
            for line in lines
            if line.strip() and not line.startswith("# ")
        )


def build_dataset(examples: Iterable[Example], taxonomy: Taxonomy) -> Dataset:
    # A real message counts once for each fold that has it, so that cross-validation sees what strangers share.
    distinct = {
        each["record"] or (each["masked"], each["label"], each["fold"] if each["is_real"] else None): each
        for each in examples
        if each["masked"]
    }
    labels = {each["label"] for each in distinct.values()}
    if strangers := labels - {*taxonomy, HARMLESS, WRAPPER, FINISHED}:
        raise InputError(f"the label {min(strangers)!r} is in the training data but not in taxonomy.toml")
    if len(labels) < 3:
        raise InputError("training needs examples of at least two failure labels, and harmless lines")
    return Dataset.from_list(list(distinct.values()))


def _corpus_example(entry: dict[str, Any]) -> Example:
    found = example(entry["signature"], WRAPPER if entry["label"] == UNKNOWN else entry["label"])
    record = {key: entry.get(key) for key in ("url", "title", "fix", "helps", "stack", "problem")} | {
        "masked": found["masked"]
    }
    found["problem"], found["record"] = entry["problem"], json.dumps(record)
    found["fold"] = fold_of(entry["url"])
    return found
