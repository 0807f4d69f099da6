"""The command as a real process, with real workers, and things going wrong."""

import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from firstfault.batch.pool import LocalPool
from logs import oom

JOBS = 600
COMMAND = [sys.executable, "-m", "firstfault", "batch", "logs", "-o", "rows.jsonl", "-j", "2"]


@pytest.fixture(autouse=True)
def _logs(write):
    write({f"{n:03}.log": oom(n % 8) for n in range(JOBS)})


def started():
    """Returns once some rows are in the ledger, and most are not."""
    process = psutil.Popen(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)
    journal = Path(".rows.jsonl.firstfault-wal")
    while not (journal.exists() and journal.stat().st_size > 150_000):
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    return process


def assert_whole(rows):
    assert sorted((Path(row["source"]).name, row["cause"]["rank"]) for row in rows) == [
        (f"{n:03}.log", n % 8) for n in range(JOBS)
    ]


def assert_resumes(batch):
    assert not Path("rows.jsonl").exists()
    assert_whole(batch().values())
    assert " unchanged" in batch.printed


def test_ctrl_c_says_how_to_resume(batch):
    process = started()
    os.killpg(process.pid, signal.SIGINT)

    assert process.communicate(timeout=60) == ("", "\nfirstfault: interrupted; run the same command to resume\n")
    assert process.returncode == 130
    assert_resumes(batch)


def test_kill_9_leaves_no_worker_behind_and_loses_no_row(batch):
    process = started()
    process.kill()
    process.communicate(timeout=60)  # the workers share these pipes

    assert_resumes(batch)


def test_a_full_disk_gets_one_line_and_loses_no_row(batch):
    room = 400_000
    result = subprocess.run(
        COMMAND,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )

    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("firstfault: cannot write .rows.jsonl.firstfault: ")
    assert_resumes(batch)


def test_the_run_goes_on_when_a_worker_is_killed():
    process = started()
    next(child for child in process.children() if "spawn_main" in " ".join(child.cmdline())).kill()

    assert process.communicate(timeout=120)[1] == ""
    assert_whole(map(json.loads, Path("rows.jsonl").read_text().splitlines()))


def test_only_the_item_that_kills_its_worker_is_lost():
    with closing(LocalPool(2)) as pool:
        tasks = [["1", "__import__('os')._exit(1)", "2"], ["3"]]
        results = [result for task in pool.map(eval, tasks, lost=lambda _: 0) for result in task]

    assert sorted(results) == [0, 1, 2, 3]


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    process = subprocess.Popen([*COMMAND[:4], "logs/000.log", *COMMAND[5:]], stdout=terminal, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as stream:
        while data := stream.read(4096):
            shown += data

    assert process.wait() == 0
    assert b"####]  1/1" in shown


def test_a_missing_model_ends_the_run_at_once():
    result = subprocess.run([*COMMAND, "--model", "nowhere"], capture_output=True, text=True)

    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert result.stderr.startswith("firstfault: cannot load the model in ")
