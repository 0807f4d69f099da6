import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from firstfault.model.guess import guess
from firstfault.model.index import Index
from firstfault.model.issues import Issues
from firstfault.normalise.mask import mask, mask_printed
from firstfault.similar.relevance import WEIGHTS, Corpus, Features, Situation
from logs import traceback

CORPUS = Path(__file__).parents[2] / "data" / "corpus"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB"
UNUSED = "RuntimeError: Expected to have finished reduction in the prior iteration before starting a new one."
FRAGMENTED = "Enough memory is reserved, but in pieces: set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."
FULL = "Lower the per-device batch size, and raise gradient accumulation."


def report(title, fix, helps="some", *, message=OOM, problem="cuda-out-of-memory", stack=("pytorch",)):
    return {
        "url": f"https://github.com/acme/{title}/issues/1",
        "title": title,
        "fix": fix,
        "helps": helps,
        "problem": problem,
        "stack": stack,
        "masked": mask(message),
    }


@pytest.fixture
def shown(classifier):
    """The titles that are shown for a message, from a corpus of these reports alone."""

    def titles(reports, advice=(), libraries=(), message=OOM):
        bundle = classifier.bundle
        meaning, vocabulary = guess(bundle, mask(message)), bundle.lexical.vocabulary
        index = Index.of_words([each["masked"] for each in reports], vocabulary)
        issues = Issues(
            index, np.array([meaning.label] * len(reports)), [json.dumps(each).encode() for each in reports]
        )
        entries, lexical = index.shortlist(meaning.masked, vocabulary)
        meaning = replace(meaning, matches=meaning.matches._replace(entries=entries, lexical=lexical))
        found = Corpus(replace(bundle, corpus=issues)).on_topic(meaning, Situation(advice, libraries))
        return [issue.title for issue in found]

    return titles


def test_a_fix_for_one_of_several_causes_is_shown_only_where_the_advice_agrees(shown):
    reports = [
        report("allocator", "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True."),
        report("batch", "Lower the batch size and raise gradient accumulation."),
    ]

    assert shown(reports, [FRAGMENTED]) == ["allocator"]
    assert shown(reports, [FULL]) == ["batch"]
    assert shown(reports, ["Find the other user of the GPU with nvidia-smi, and stop it."]) == []


def test_a_fix_that_helps_most_needs_no_advice_and_one_that_helps_few_is_left_out(shown):
    reports = [
        report(title, fix, helps, message=UNUSED, problem="reduction-not-finished")
        for title, fix, helps in [("theirs", "Pull the latest commit.", "few"), ("flag", "Pass the flag.", "most")]
    ]

    assert shown(reports, message=UNUSED) == ["flag"]


def test_another_librarys_fix_is_shown_only_to_a_job_that_uses_it(shown):
    reports = [report("engine", "Lower the batch size that the engine runs at once.", stack=["vllm"])]

    assert shown(reports, [FULL], ["lightning", "torch"]) == []
    assert shown(reports, [FULL], ["vllm", "torch"]) == ["engine"]


def test_a_report_of_another_message_is_not_shown_whatever_its_fix(shown):
    reports = [report("other", FULL, "most", message=UNUSED, problem="unused-parameters")]

    assert shown(reports, [FULL]) == []


def test_the_weights_are_those_of_the_features():
    assert tuple(json.loads(WEIGHTS.read_bytes())["features"]) == Features._fields


def test_a_report_with_no_fix_is_not_shown_for_a_message_with_many_causes(shown):
    reports = [report("open", None), *(report(f"cause-{n}", "Something unrelated.") for n in range(4))]

    assert shown(reports, [FULL]) == []


def test_a_report_with_no_fix_is_shown_only_where_none_has_one(shown):
    unused = {"message": UNUSED, "problem": "reduction-not-finished"}
    still_open = [report(f"Expected to have finished reduction {n}", None, **unused) for n in range(2)]

    assert shown(still_open, message=UNUSED) == ["Expected to have finished reduction 0"]
    assert shown([*still_open, report("flag", "Pass the flag.", "most", **unused)], message=UNUSED) == ["flag"]


def test_a_fix_for_another_module_is_not_shown_though_the_advice_agrees(shown):
    def missing(module):
        return f"ModuleNotFoundError: No module named '{module}'"

    reports = [report("decord", "Run pip install decord.", "most", message=missing("decord"), problem="no-module")]

    assert shown(reports, ["Run pip install decord."], message=missing("decord")) == ["decord"]
    assert shown(reports, ["Run pip install psutil."], message=missing("psutil")) == []


@pytest.mark.parametrize(
    ("log", "unrelated"),
    [
        ("slurmstepd: error: *** JOB 7 ON node3 CANCELLED AT 2024-04-05T00:52:06 DUE TO TIME LIMIT ***", "default"),
        (
            "RuntimeError: CUDA out of memory. Tried to allocate 490.00 MiB (GPU 0; 79.15 GiB total capacity; "
            "7.18 GiB already allocated; 90.00 MiB free; 7.20 GiB reserved in total by PyTorch)",
            "batch",
        ),
        (
            "RuntimeError: Given groups=1, weight of size [16, 1, 3, 3], expected input[8, 4, 64, 64] to have 1 channels, "
            "but got 4 channels instead",
            "channels-last",
        ),
        ("RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory", "download"),
        (
            'RuntimeError: Error(s) in loading state_dict for Net:\n\tMissing key(s) in state_dict: "encoder.weight".',
            "strict",
        ),
    ],
)
def test_the_corpus_links_no_fix_for_the_same_words_in_another_situation(classifier, shown, log, unrelated):
    diagnosis = classifier.classify_text(traceback(log))
    lines = (CORPUS / f"{diagnosis.label.partition('.')[0]}.jsonl").read_text(encoding="utf-8").splitlines()
    reports = [
        each | {"title": each["fix"] or "", "masked": mask_printed(each["signature"])}
        for each in map(json.loads, lines)
        if each["label"] == diagnosis.label
    ]

    assert any(unrelated in each["title"] for each in reports)
    assert [fix for fix in shown(reports, diagnosis.advice, message=log) if unrelated in fix] == []
