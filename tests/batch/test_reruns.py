from pathlib import Path

import pytest

from firstfault.batch import run
from firstfault.batch.ledger import open_ledger
from firstfault.read.sources import open_logs
from firstfault.teaching import teach
from logs import oom, steps, traceback


def test_only_what_is_new_or_changed_is_labelled(write, batch):
    write({"a.log": oom(), "b.log": steps(), "c.out": steps()})
    batch()
    write({"b.log": steps() + oom(), "c.err": oom(), "d.log": oom()})

    assert {source: row["label"] for source, row in batch().items()} == dict.fromkeys(
        ["a.log", "b.log", "c", "d.log"], "memory.gpu_oom"
    )
    assert "4 (3 labelled" in batch.printed


def test_a_grown_tar_costs_only_its_new_jobs_and_an_unchanged_one_is_not_opened(write, batch, pack, monkeypatch):
    old = {f"{n}.log": oom() for n in range(8)}
    write({"a.tar.gz": pack("a.tar.gz", old)})
    batch()
    write({"a.tar.gz": pack("a.tar.gz", {"new.log": steps()} | old)})
    batch()
    assert "9 (1 labelled" in batch.printed

    monkeypatch.delattr(run, "list_archive")
    batch()
    assert "9 (0 labelled" in batch.printed


def test_a_row_outlives_its_log(write, batch):
    write({"a.log": oom(), "b.log": steps()})
    first = batch()
    Path("logs/a.log").unlink()

    assert batch() == first
    assert "1 unchanged, 1 kept" in batch.printed


def test_another_grouping_or_spelling_doubles_no_row(write, batch, command, tmp_path):
    write({"x/a.out": steps(), "x/a.err": oom(), "x/b.out": steps()})
    batch("--group-by", "file")

    assert list(batch("--group-by", "folder")) == ["x"]
    assert list(batch(f"{tmp_path}/logs/", "./logs/x")) == ["x/a", "x/b.out"]


def test_a_taught_example_labels_the_jobs_again(write, batch, classifier):
    write({"a.log": traceback("QuorumError: the lighthouse withdrew the lease")})
    batch()
    teach(classifier, open_logs(["logs/a.log"]), "site.quorum")

    assert batch()["a.log"]["label"] == "site.quorum"


def test_deleting_the_output_starts_afresh(write, batch):
    write({"a.log": oom(), "b.log": oom()})
    batch()
    Path("rows.jsonl").unlink()
    Path("logs/a.log").unlink()

    assert list(batch()) == ["b.log"]


def test_an_output_among_the_logs_is_not_read_as_one(write, command):
    write({"a.log": oom()})
    for name in ["logs/rows.jsonl", "logs/rows.jsonl", "logs/other.jsonl"]:
        assert f"{name}: 1 (" in command("logs", "-o", name).output


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_file_that_it_did_not_write_is_left_alone(write, command, was_ours):
    write({"a.log": oom()})
    if was_ours:
        command("logs", "-o", "rows.csv")
    Path("rows.csv").write_text("my notes")
    result = command("logs", "-o", "rows.csv")

    assert (result.exit_code, Path("rows.csv").read_text()) == (1, "my notes")
    assert "rows.csv exists, and is not as firstfault batch left it" in result.output


def test_two_runs_cannot_share_an_output(write, command):
    write({"a.log": oom()})
    with open_ledger(Path("rows.jsonl")):
        assert command("logs", "-o", "rows.jsonl").output == "firstfault: another run is writing rows.jsonl\n"
