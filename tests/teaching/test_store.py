"""The stored examples, and `firstfault teach`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from firstfault import FirstfaultError
from firstfault.cli.main import main
from firstfault.teaching import stored_examples
from logs import oom, traceback

TOKEN = "hf_" + "aB3d" * 9
WRITER = """
import sys
from firstfault.teaching.store import Example, save
for number in range(40):
    save(Example("site.x", f"fault {number} of {sys.argv[1]}", "2025-01-01T00:00:00+00:00"))
    save(Example(f"site.{sys.argv[1]}", "a fault that both teach", "2025-01-01T00:00:00+00:00"))
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.log").write_text(oom())
    return lambda *arguments: CliRunner().invoke(main, ["teach", *arguments])


def test_teach_list_and_remove(command, classifier):
    taught = command("job.log", "--label", "site.big_batch").stdout
    [example] = stored_examples()
    row = f"{example.id}  site.big_batch  torch.OutOfMemoryError: CUDA out of memory. Tried to allocate N GiB."

    assert taught.startswith(f"Taught {row}") and taught.endswith("site.big_batch is a new label.\n")
    assert command("--list").stdout.startswith(row)
    assert classifier.classify_path("job.log").label == "site.big_batch"
    assert command("--remove", example.id).stdout.startswith(f"Removed {row}")
    assert classifier.classify_path("job.log").label == "memory.gpu_oom"
    assert "no example has the id" in command("--remove", example.id).stderr


def test_a_mistyped_label_is_pointed_out(command):
    assert "If you meant memory.gpu_oom" in command("job.log", "--label", "memory.gpu_om").stdout


@pytest.mark.parametrize("arguments", [[], ["job.log"], ["--label", "x"], ["job.log", "--label", "x", "--list"]])
def test_an_incomplete_command_is_a_usage_error(command, arguments):
    assert command(*arguments).exit_code == 2


def test_a_stored_example_holds_no_secret_folder_or_control_code(command, home):
    Path("job.log").write_text(traceback(f"OSError: cannot fetch /home/alice/run7/model.bin with {TOKEN}"))

    command(
        "job.log",
        "--label",
        "site.x",
        "--advice",
        f"\x1b[2JUse {TOKEN}",
        "--url",
        "https://bob:hunter2@wiki.example.org",
    )

    [file] = (home / "examples").iterdir()
    stored = json.loads(file.read_text())
    assert (stored["format"], stored["text"]) == (1, "OSError: cannot fetch /model.bin with [secret]")
    assert (stored["advice"], stored["url"]) == (["Use [secret]"], "https://bob:[secret]@wiki.example.org")


def test_a_file_that_a_colleague_edits_and_saves_with_a_bom_takes_effect(command, classifier, home):
    command("job.log", "--label", "site.before")
    assert classifier.classify_path("job.log").label == "site.before"
    [file] = (home / "examples").iterdir()

    file.write_text(file.read_text().replace("site.before", "site.after"), encoding="utf-8-sig", newline="\r\n")

    assert classifier.classify_path("job.log").label == "site.after"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<<<<<<< HEAD", "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 1, "label": "x", "text": 7, "taught_at": "2025-01-01"}', "not a string"),
        ('{"format": 2}', "has format 2; this release reads 1"),
    ],
)
def test_a_damaged_or_newer_example_is_named(classifier, home, content, message):
    (home / "examples").mkdir()
    (home / "examples" / "theirs.json").write_text(content)

    with pytest.raises(FirstfaultError, match=f"theirs.json.*{message}"):
        classifier.classify_text(oom())


def test_two_writers_at_once_lose_nothing():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in ("one", "two")]
    while any(writer.poll() is None for writer in writers):
        stored_examples()  # never sees half a file

    assert ([writer.returncode for writer in writers], len(stored_examples())) == ([0, 0], 81)


def test_a_write_that_fails_half_way_leaves_the_earlier_example(command, monkeypatch):
    command("job.log", "--label", "site.kept")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)

    assert "No space left on device" in command("job.log", "--label", "site.lost").stderr
    assert [example.label for example in stored_examples()] == ["site.kept"]
