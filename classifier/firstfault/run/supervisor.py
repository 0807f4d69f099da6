"""Runs a job, reports its failure, and runs it again where that may help."""

import contextlib
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from firstfault.diagnosis import Diagnosis
from firstfault.errors import FirstfaultError
from firstfault.run.attempt import Attempt, attempt
from firstfault.run.reader import Ending, Reader, Report
from firstfault.run.signals import Forwarder

_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # as a shell exits


@dataclass(frozen=True)
class Plan:
    command: Sequence[str]
    stall_after: float | None
    retries: int
    retry_delay: float
    output: Path | None
    model: Path | None


def supervise(plan: Plan) -> int:
    """The last attempt's exit status, negative for a signal."""
    _fill_closed_streams()
    forwarder = Forwarder()
    furthest: dict[str | None, tuple[int, ...]] = {}
    retry = 0
    while True:
        status, report = _run_once(plan, forwarder)
        if not report or forwarder.stopped_by or retry == plan.retries:
            return status
        if reason := _reason_to_stop(report, furthest):
            _say(f"not retrying: {reason}")
            return status
        furthest[report.diagnosis.fingerprint] = report.reached
        retry += 1
        _say(f"retry {retry} of {plan.retries} in {plan.retry_delay:g} s")
        deadline = time.monotonic() + plan.retry_delay
        while time.monotonic() < deadline and not forwarder.stopped_by:
            time.sleep(0.05)
        if forwarder.stopped_by:
            return -forwarder.stopped_by


def _fill_closed_streams() -> None:
    """After `>&-`, the next pipe to be opened would pass for standard output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _reason_to_stop(report: Report, furthest: dict[str | None, tuple[int, ...]]) -> str | None:
    diagnosis = report.diagnosis
    if diagnosis.action != "retry":
        return f"the action is {diagnosis.action}"
    if diagnosis.fingerprint in furthest and report.reached <= furthest[diagnosis.fingerprint]:
        return "the same fault came back, and the job got no further"
    return None


def _run_once(plan: Plan, forwarder: Forwarder) -> tuple[int, Report | None]:
    _save(None, plan.output)
    with contextlib.closing(Reader()) as reader:
        try:
            result = attempt(plan.command, reader, forwarder, plan.stall_after)
        except OSError as error:
            _say(f"cannot run {plan.command[0]}: {error.strerror}")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE, None
        if result.write_error:
            _say(f"some of the job's output could not be written: {result.write_error.strerror}")
        if not result.status:
            return 0, None
        stops = forwarder.stops
        try:
            report = reader.report(_ending(result, plan, forwarder), give_up=lambda: forwarder.stops > stops)
            _show(report.diagnosis, result.status)
            _save(report.diagnosis, plan.output)
        except Exception as error:  # whatever breaks here, the job's exit status stands
            _say(f"no diagnosis: {error if isinstance(error, FirstfaultError) else repr(error)}")
            return result.status, None
        return result.status, report


def _ending(result: Attempt, plan: Plan, forwarder: Forwarder) -> Ending:
    if result.stalled:
        return Ending(result.status, plan.model, plan.stall_after)
    # A job that was told to stop may hide that behind an exit code of its own.
    return Ending(-forwarder.stopped_by if forwarder.stopped_by and result.status > 0 else result.status, plan.model)


def _show(diagnosis: Diagnosis, status: int) -> None:
    from firstfault.cli.screen import render

    how = f"exit status {status}" if status > 0 else f"signal {-status}"
    _echo(f"\nfirstfault: the job ended with {how}\n{render(diagnosis)}\nfirstfault: end of diagnosis")


def _save(diagnosis: Diagnosis | None, path: Path | None) -> None:
    """Without a diagnosis, removes that of an earlier run, which a script might otherwise act on."""
    try:
        if path and diagnosis:
            path.write_text(json.dumps(diagnosis.to_dict()) + "\n", encoding="utf-8")
        elif path and path.is_file() and not path.is_symlink():
            path.unlink()
    except OSError as error:
        _say(f"cannot write {path}: {error.strerror}")


def _say(message: str) -> None:
    from firstfault.normalise.lines import clean
    from firstfault.normalise.secrets import mask_secrets

    _echo(f"firstfault: {mask_secrets(clean(message))}")


def _echo(text: str) -> None:
    with contextlib.suppress(OSError):  # standard error may be a full disk, or a terminal that has hung up
        click.echo(text, err=True)
