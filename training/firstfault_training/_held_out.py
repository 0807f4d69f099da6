"""Measures a text model on the examples that it was not fitted to."""

import json
from collections import Counter
from collections.abc import Sequence

from firstfault.model.bundle import TextModel
from firstfault.model.guess import guess
from firstfault.taxonomy import UNKNOWN
from firstfault_training._examples import COSTLY_LABELS, Example
from firstfault_training._text_model import HeldOut, head_logits

Marks = dict[str, list[bool]]


def held_out_marks(held_out: HeldOut) -> dict[str, tuple[int, int]]:
    """For each check, how many passed, and of how many."""
    every: Marks = {}
    for model, examples in held_out:
        reports = [each for each in examples if each["record"]]
        real = [each for each in examples if each["is_real"] and each["label"] in model.taxonomy]
        marks = (
            _report_marks(model, reports) | _ablations(model, reports, "reports") | _ablations(model, real, "messages")
        )
        for check, passed in marks.items():
            every.setdefault(check, []).extend(passed)
    return {check: (sum(passed), len(passed)) for check, passed in every.items() if passed}


def _report_marks(model: TextModel, reports: Sequence[Example]) -> Marks:
    problems = [json.loads(record)["problem"] for record in model.corpus.records]
    known = set(problems)
    marks: Marks = {}
    for report in reports:
        meaning = guess(model, report["masked"])
        checks = {"label": meaning.label == report["label"]}
        if report["label"] in COSTLY_LABELS:
            checks[f"label, {report['label']}"] = checks["label"]
        if report["problem"] in known:
            nearest = meaning.matches.entries[(-meaning.matches.lexical).argsort()[:3]]
            checks["same problem in the top three"] = any(problems[entry] == report["problem"] for entry in nearest)
        for check, passed in checks.items():
            marks.setdefault(check, []).append(passed)
    return marks


def _ablations(model: TextModel, examples: Sequence[Example], name: str) -> Marks:
    if not examples:
        return {}
    lexical, dense = head_logits(model, examples)
    both = dense + lexical @ model.dense.weights[-len(model.classes) :]
    answers = {
        "TF-IDF alone": [model.classes[best] for best in lexical.argmax(axis=1)],
        "encoder alone": [model.classes[best] for best in dense.argmax(axis=1)],
        "both": [model.classes[best] for best in both.argmax(axis=1)],
    }
    if name == "reports":
        answers["neighbours alone"] = [_nearest_label(model, each["masked"]) for each in examples]
    return {
        f"{name}: {part}": [label == each["label"] for label, each in zip(labels, examples, strict=True)]
        for part, labels in answers.items()
    }


def _nearest_label(model: TextModel, masked: str) -> str:
    matches = guess(model, masked).matches
    nearest = matches.entries[(-model.corpus.index.likeness(matches, model.encoder.embed(masked))).argsort()[:3]]
    return Counter(model.corpus.labels[nearest].tolist()).most_common(1)[0][0] if len(nearest) else UNKNOWN
