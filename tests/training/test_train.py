"""Trains for a taxonomy that has nothing to do with ML, as docs/own-taxonomy.md shows."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from firstfault import Classifier
from firstfault.cli.main import main
from firstfault_model import BUNDLE
from logs import job, steps

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own-taxonomy"
DEADLOCK = job("Applying migration 0042", "ERROR: deadlock detected while updating table invoices")
EXPIRED = job("Connecting to the warehouse", "FATAL: password authentication failed for user reporting")


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def own_model(tmp_path_factory):
    out = tmp_path_factory.mktemp("own") / "bundle"
    run("train", "--data", EXAMPLE, "--logs", EXAMPLE, "--keep-encoder", "--name", "etl-1", "-o", out)
    return out


def test_another_taxonomy_is_learnt_from_labelled_logs(own_model):
    classifier = Classifier(model=own_model)

    diagnosis = classifier.classify_text(DEADLOCK)
    assert (diagnosis.label, diagnosis.cause.line, diagnosis.model) == ("db.deadlock", 2, "etl-1")
    assert classifier.classify_text(EXPIRED).label == "db.login"
    assert classifier.classify_text(steps()).label == "none"


def test_evaluate_scores_a_set_and_writes_a_card(own_model, tmp_path):
    output = run("evaluate", EXAMPLE, "--model", own_model, "--card", tmp_path)

    assert "label                     1.000 (0.70-1.00, n=9)" in output
    assert "| `db.deadlock` | 2/2 |" in (tmp_path / "README.md").read_text()
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")


def test_taught_examples_are_folded_in(tmp_path, home):
    log = tmp_path / "job.log"
    log.write_text(job("Loading", "FATAL: replication slot was invalidated because it fell too far behind"))
    run("teach", log, "--label", "db.replica_lag", "--line", "2", "--advice", "Recreate the slot.")

    run("train", "--data", EXAMPLE, "--logs", EXAMPLE, "--keep-encoder", "--taught", "-o", tmp_path / "bundle")
    shutil.rmtree(home)

    diagnosis = Classifier(model=tmp_path / "bundle").classify_path(log)
    assert (diagnosis.label, diagnosis.advice) == ("db.replica_lag", ["Recreate the slot."])


def test_an_encoder_is_fine_tuned_exported_and_checked(tmp_path):
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(BUNDLE / "tokenizer.json"), pad_token="[PAD]")
    tokenizer.save_pretrained(tmp_path / "tiny")
    BertModel(
        BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64)
    ).save_pretrained(tmp_path / "tiny")

    run(
        "train",
        "--data",
        EXAMPLE,
        "--logs",
        EXAMPLE,
        "--base-model",
        tmp_path / "tiny",
        "--epochs",
        "3",
        "-o",
        tmp_path / "out",
    )

    assert json.loads((tmp_path / "out" / "bundle.json").read_text())["encoder"]["export_cosine"] > 0.98
    assert Classifier(model=tmp_path / "out").classify_text(DEADLOCK).label == "db.deadlock"
    assert str(ROOT).encode() not in (tmp_path / "out" / "encoder.onnx").read_bytes()


def test_a_ranker_is_fitted_cross_validated_and_exported(tmp_path, monkeypatch):
    monkeypatch.setattr("firstfault_training._material.COMPOSED_JOBS", 600)
    monkeypatch.setattr("firstfault_training._material._MULTI_RANK_VARIANTS", 1)
    monkeypatch.setattr("firstfault_training._ranker.EPOCHS", 6)
    monkeypatch.setattr("firstfault_training._trees._ROUNDS", 60)
    data = tmp_path / "data"
    shutil.copytree(ROOT / "data" / "messages", data / "messages")
    shutil.copy(ROOT / "data" / "taxonomy.toml", data)
    for path in data.glob("messages/*.txt"):
        path.write_text("\n".join(path.read_text().splitlines()[:30]))

    run("train", "--data", data, "--keep-encoder", "--calibrate-on", ROOT / "data" / "injected", "-o", tmp_path / "out")

    figures = json.loads((tmp_path / "out" / "bundle.json").read_text())["ranker"]["cross_validated"]["injected"]
    assert float(figures["cause"].split()[0]) > 0.7
    trained = Classifier(model=tmp_path / "out")
    assert trained.classify_path(ROOT / "examples" / "torchrun.log").cause.line == 94
    assert trained.bundle.context.logits({"library torch"}).any()
    assert str(ROOT).encode() not in (tmp_path / "out" / "ranker.onnx").read_bytes()


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ({"lines": ["61"]}, "has the lines ['61']"),
        ({"lines": 61}, "has the lines 61"),
        ({"places": {"job.err": ["61"]}}, "has the lines ['61']"),
        ({"rank": "3"}, "has the rank '3'"),
        ({"also": "none"}, "as also"),
    ],
)
def test_evaluate_refuses_a_truth_that_could_only_be_missed(tmp_path, row, why):
    (tmp_path / "labels.jsonl").write_text(json.dumps({"name": "job.log", "label": "unknown", **row}))

    result = CliRunner().invoke(main, ["evaluate", str(tmp_path)])

    assert result.exit_code == 1
    assert "row 1 of" in result.stderr and why in result.stderr


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["--data", "nowhere"], "cannot read nowhere/taxonomy.toml"),
        (["--data", ROOT / "examples" / "own-taxonomy", "-o", ROOT / "docs"], "is not a bundle"),
    ],
)
def test_bad_arguments_get_one_line(arguments, why, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    result = CliRunner().invoke(main, ["train", *map(str, arguments)])

    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert why in result.stderr
