"""What `firstfault run` says and does when the job fails."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from subprocess import PIPE, STDOUT

import psutil
import pytest

from logs import job, oom, steps, traceback

UNREACHABLE = traceback(
    "requests.exceptions.ReadTimeout: HTTPSConnectionPool(host='huggingface.co', port=443): Read timed out. (read timeout=10)"
)


def run(script, *options):
    command = ["firstfault", "run", "-o", "diagnosis.json", *options, "--", "sh", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def saved():
    return json.loads(Path("diagnosis.json").read_text())


def run_attempts(*outputs, retries):
    """Each attempt prints the next of `outputs` and fails. Past the last, the job succeeds."""
    for number, output in enumerate(outputs, 1):
        Path(f"{number}.log").write_text(output)
    script = "echo attempt; echo >> count; ! cat $(($(wc -l < count))).log >&2"
    result = run(script, "--retries", str(retries), "--retry-delay", "0")
    return result.stdout.count("attempt"), result


def test_the_diagnosis_follows_the_output_on_standard_error():
    Path("log").write_text(job(steps(), oom(rank=3)))

    result = run("printf 'data\\0data'; cat log >&2; exit 1")

    assert (result.returncode, result.stdout) == (1, "data\0data")
    assert result.stderr.startswith(
        f"{Path('log').read_text()}\nfirstfault: the job ended with exit status 1\nmemory.gpu_oom"
    )
    assert (saved()["cause"]["rank"], saved()["cause"]["line"]) == (3, 18)


@pytest.mark.parametrize(
    ("script", "label"),
    [
        ("kill -SEGV $$", "process.native_crash"),
        ("echo step 1 loss 2.1; exit 137", "process.killed"),
        ("exit 3", "unknown"),
    ],
)
def test_without_a_word_in_the_output_the_exit_status_is_the_evidence(script, label):
    run(script)

    assert (saved()["label"], saved()["ended"]) == (label, "failed")


def test_an_earlier_runs_diagnosis_does_not_outlive_a_success():
    run("false")
    assert saved()["label"] == "unknown"

    assert run("true").returncode == 0
    assert not Path("diagnosis.json").exists()


@pytest.mark.skipif(not shutil.which("torchrun", path=Path(sys.executable).parent), reason="needs PyTorch")
def test_a_real_torchrun_job_in_which_one_rank_fails(examples, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = ["torchrun", "--nproc-per-node", "3", "--master-addr", "127.0.0.1", "--master-port", str(port)]

    command = ["firstfault", "run", "-o", "diagnosis.json", "--", *torchrun, examples / "failing_job.py"]
    result = subprocess.run(command, stdout=PIPE, stderr=STDOUT, text=True, timeout=300)

    cause = saved()["cause"]
    assert (result.returncode, cause["rank"], cause["text"]) == (1, 2, "IndexError: index out of range in self")
    assert cause["text"] in result.stdout.split("\n")[cause["line"] - 1]


@pytest.mark.parametrize(("output", "why"), [("notes.txt", "is not a diagnosis"), ("nowhere/out.json", "cannot write")])
def test_an_output_that_cannot_be_used_is_refused_before_the_job_starts(output, why):
    Path("notes.txt").write_text("keep me")

    result = run("echo started", "-o", output)

    assert (result.returncode, result.stdout, Path("notes.txt").read_text()) == (1, "", "keep me")
    assert why in result.stderr


def test_a_silent_job_is_ended_with_all_that_it_started():
    result = run(
        "trap 'echo Received SIGTERM, cancelled; exit 0' TERM; sleep 600 & echo $!; wait", "--stall-after", "0.5s"
    )

    assert (result.returncode, saved()["action"]) == (124, "investigate")
    assert "printed nothing for 0.5 s" in saved()["summary"]
    sleeper = int(result.stdout.split()[0])
    assert not psutil.pid_exists(sleeper) or psutil.Process(sleeper).status() == psutil.STATUS_ZOMBIE


def test_a_job_that_hangs_after_one_ranks_fault_is_put_down_to_that_fault():
    Path("log").write_text(job(steps(), oom(rank=3)))

    assert run("cat log; sleep 600", "--stall-after", "0.5s").returncode == 124
    assert (saved()["label"], saved()["cause"]["rank"]) == ("memory.gpu_oom", 3)


def test_python_that_prints_without_flushing_is_not_silent(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    result = run(
        "python -c 'import time; [(print(step), time.sleep(0.1)) for step in range(25)]'", "--stall-after", "1.5s"
    )

    assert result.returncode == 0


def test_a_bad_duration_is_refused_before_the_job_starts():
    result = run("echo ran", "--stall-after", "20 minutes")

    assert (result.returncode, result.stdout) == (2, "")
    assert "'20 minutes' is not a duration" in result.stderr


def test_a_passing_fault_is_retried_until_the_job_succeeds():
    attempts, result = run_attempts(UNREACHABLE, retries=3)

    assert (attempts, result.returncode) == (2, 0)


def test_a_fault_that_needs_a_fix_is_not_retried():
    attempts, result = run_attempts(oom(), retries=3)

    assert (attempts, result.returncode) == (1, 1)
    assert result.stderr.endswith("firstfault: not retrying: the action is fix\n")


def test_replaying_the_same_steps_into_the_same_fault_is_no_progress():
    attempts, result = run_attempts(*[job(steps(20), UNREACHABLE)] * 4, retries=3)

    assert (attempts, result.returncode) == (2, 1)
    assert result.stderr.endswith("the same fault came back, and the job got no further\n")


def test_the_same_fault_further_on_is_retried_as_often_as_allowed():
    attempts, result = run_attempts(*(job(steps(10, start), UNREACHABLE) for start in (1, 11, 21, 31)), retries=2)

    assert (attempts, result.returncode) == (3, 1)


def test_a_job_that_was_told_to_stop_is_not_retried():
    Path("log").write_text(UNREACHABLE)
    script = "trap 'cat log >&2; exit 1' TERM; echo attempt; while sleep 0.05; do :; done"
    process = subprocess.Popen(
        ["firstfault", "run", "--retries", "3", "--", "sh", "-c", script], stdout=PIPE, stderr=PIPE
    )
    assert process.stdout.readline() == b"attempt\n"

    process.send_signal(signal.SIGTERM)

    assert (process.communicate(timeout=60)[0], process.returncode) == (b"", 1)


def test_a_saved_log_that_holds_a_diagnosis_gets_the_same_one_again(classifier):
    Path("log").write_text(job(steps(), UNREACHABLE))
    printed = run("cat log >&2; exit 1").stderr

    again = classifier.classify_text(printed)

    assert (again.label, again.cause.line, again.ignored) == (saved()["label"], saved()["cause"]["line"], [])


def test_the_last_attempts_failure_is_sent_once_and_the_job_never_sees_the_address(monkeypatch):
    pytest.importorskip("apprise")
    Path("log").write_text(UNREACHABLE)
    messages = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("FIRSTFAULT_NOTIFY", f"json://127.0.0.1:{server.server_port}/opensesame")
        result = run("echo $FIRSTFAULT_NOTIFY; cat log >&2; exit 3", "--retries", "1", "--retry-delay", "0")
        server.shutdown()

    assert (result.returncode, result.stdout) == (3, "\n\n")
    assert [message["title"].partition(":")[0] for message in messages] == [saved()["label"]]
