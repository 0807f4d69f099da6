"""Builds the data set of labelled messages from a data folder. docs/training.md describes the folder."""

import json
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

from datasets import Dataset

from firstfault.errors import InputError
from firstfault.normalise.mask import mask_printed
from firstfault.taxonomy import FINISHED, HARMLESS, NONE, UNKNOWN, WRAPPER, Taxonomy
from firstfault_training.jsonl import read_jsonl

COSTLY_LABELS = ("gpu.hardware", "comm.transport", "scheduler.node_failure", "scheduler.preempted")
"""Rare in the labelled logs, so more of their reports are held out, and they are reported apart."""

_HELD_OUT_SHARE = 0.15
_COSTLY_HELD_OUT_SHARE = 0.25


class Example(TypedDict):
    text: str
    masked: str
    label: str
    """A failure label, or one of the classes for lines that are no failure."""
    problem: str
    record: str
    """For a corpus entry, what the bundle's index keeps of it; else empty, like `problem`."""
    held_out: bool


def example(text: str, label: str, *, masked: str | None = None, hold_out: bool = True) -> Example:
    masked = mask_printed(text) if masked is None else masked
    label = {NONE: HARMLESS, UNKNOWN: WRAPPER}.get(label, label)
    return Example(
        text=text, masked=masked, label=label, problem="", record="", held_out=hold_out and _drawn(masked, label)
    )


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
    distinct = {each["record"] or (each["masked"], each["label"]): each for each in examples if each["masked"]}
    labels = {each["label"] for each in distinct.values()}
    if strangers := labels - {*taxonomy, HARMLESS, WRAPPER, FINISHED}:
        raise InputError(f"the label {min(strangers)!r} is in the training data but not in taxonomy.toml")
    if len(labels) < 3:
        raise InputError("training needs examples of at least two failure labels, and harmless lines")
    return Dataset.from_list(list(distinct.values()))


def _corpus_example(entry: dict[str, Any]) -> Example:
    found = example(entry["signature"], entry["label"])
    record = {"url": entry["url"], "title": entry["title"], "fix": entry["fix"], "masked": found["masked"]}
    found["problem"], found["record"] = entry["problem"], json.dumps(record)
    found["held_out"] = _drawn(entry["url"], entry["label"])
    return found


def _drawn(key: str, label: str) -> bool:
    """By hash, so that an example stays on its side of the split as the data grows."""
    share = _COSTLY_HELD_OUT_SHARE if label in COSTLY_LABELS else _HELD_OUT_SHARE
    return zlib.crc32(key.encode()) % 1000 < 1000 * share
