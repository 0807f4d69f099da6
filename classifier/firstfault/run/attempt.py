"""Runs the job once."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

from firstfault.run import signals
from firstfault.run.reader import Reader
from firstfault.run.relay import Relay, relays

STALLED = 124  # as timeout(1) exits

_POLL_SECONDS = 0.5
_SECONDS_TO_DIE = 30


@dataclass(frozen=True)
class Attempt:
    status: int
    """Negative for a signal."""
    stalled: bool
    write_error: OSError | None


def attempt(command: Sequence[str], reader: Reader, forwarder: signals.Forwarder, stall_after: float | None) -> Attempt:
    """The job shares our input, terminal, process group and inherited descriptors. OSError if it cannot start."""
    outputs = relays(reader.listen)
    # Python would hold back its output, and a healthy job would seem silent.
    env = {"PYTHONUNBUFFERED": "1", **os.environ} if stall_after else None
    job = subprocess.Popen(command, stdout=outputs[0].inlet, stderr=outputs[-1].inlet, close_fds=False, env=env)
    signal.signal(signal.SIGWINCH, lambda *_: _resize(job, outputs))
    with forwarder.to(job):
        with signals.blocked():
            for output in outputs:
                output.start()
        stalled = bool(stall_after and _stalls(job, outputs, stall_after))
        if stalled:
            reader.stop_listening()  # what a job prints when it is ended is not why it stalled
            _end(job)
        status = job.wait()
    for output in outputs:
        output.finish()
    return Attempt(STALLED if stalled else status, stalled, outputs[0].error or outputs[-1].error)


def _resize(job: subprocess.Popen[bytes], outputs: Sequence[Relay]) -> None:
    if [output for output in outputs if output.resize()]:
        job.send_signal(signal.SIGWINCH)  # the terminal's own signal may have come before the new size


def _stalls(job: subprocess.Popen[bytes], outputs: Sequence[Relay], limit: float) -> bool:
    """Waits until the job ends or has been silent for too long. Time spent suspended does not count."""
    watched = 0.0
    while True:
        started = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            job.wait(min(_POLL_SECONDS, limit / 4))
            return False
        waited = time.monotonic() - started
        watched = min(watched + min(waited, _POLL_SECONDS), *(output.silence for output in outputs))
        if watched >= limit:
            return True


def _end(job: subprocess.Popen[bytes]) -> None:
    """Ends all that the job started: a shell passes no signal on, and its children would keep their GPUs."""
    import psutil

    def alive(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    def send(*numbers: int) -> None:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                for number in numbers:
                    process.send_signal(number)

    root = psutil.Process(job.pid)
    processes = [root, *root.children(recursive=True)]
    send(signal.SIGTERM, signal.SIGCONT)
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
    send(signal.SIGKILL)
