"""What a message's label is taken from: its words, its traceback, and in doubt the encoder."""

from dataclasses import replace

import numpy as np
import pytest

from firstfault import Classifier
from firstfault.cause.context import context_of
from firstfault.model import encoder
from firstfault.model.guess import guess
from firstfault.model.heads import ContextHead
from logs import job, oom, steps, timeline, traceback

VAGUE = "RuntimeError: the quorum of ledgers went sideways"
IN_A_LOADER = job(
    "Traceback (most recent call last):",
    '  File "/home/ann/train.py", line 9, in <module>',
    "    for batch in loader:",
    '  File "/venv/lib/python3.12/site-packages/torch/utils/data/dataloader.py", line 701, in __next__',
    "    data = self._next_data()",
    '  File "/home/ann/corpus.py", line 20, in __getitem__',
    "    return json.loads(self.rows[at])",
    "KeyError: 7",
)


def test_a_context_names_the_libraries_and_not_the_jobs_own_paths():
    messages = timeline(IN_A_LOADER).messages

    context = context_of(messages[-1], messages)

    assert {"library torch", "file dataloader.py", "function __getitem__", "source json", "own code"} <= context
    assert not [term for term in context if "ann" in term or "corpus" in term]


def test_a_context_can_change_a_label_and_an_unknown_one_does_not(classifier):
    bundle = classifier.bundle
    weights = 30 * np.array([[name == "data.bad_input" for name in bundle.classes]], dtype=np.float32)
    model = replace(bundle, context=ContextHead(ContextHead.hashed(["file dataloader.py"]), weights))

    assert guess(model, "KeyError: N", {"file dataloader.py", "job"}).label == "data.bad_input"
    assert guess(model, "KeyError: N", {"file client.py"}).chances == guess(model, "KeyError: N").chances


@pytest.fixture
def opened(monkeypatch):
    """The names of the encoder files that are loaded."""
    names, session = [], encoder.session
    monkeypatch.setattr(encoder, "session", lambda path: names.append(path.name) or session(path))
    return names


def test_a_lazy_classifier_loads_the_encoder_only_for_a_message_in_doubt(classifier, opened):
    lazy = Classifier(lazy=True)

    assert lazy.classify_text(job(steps(), oom())).label == "memory.gpu_oom"
    assert opened == []
    assert lazy.classify_text(traceback(VAGUE)).to_dict() == classifier.classify_text(traceback(VAGUE)).to_dict()
    assert opened == ["encoder.onnx"]


def test_by_default_the_encoder_is_loaded_at_once(opened):
    Classifier()

    assert opened == ["encoder.onnx"]
