"""The reader process. It is sent pieces of output and then an `Ending`, and answers with a `Report` or an error."""

import pickle
import re
import sys
from dataclasses import replace

from firstfault.chunk.job import Job
from firstfault.chunk.sheet import STEPS_OF_LIFE
from firstfault.diagnosis import Diagnosis
from firstfault.errors import FirstfaultError, NoTextError
from firstfault.read.job import read_job
from firstfault.read.scan import cut_lines
from firstfault.read.sources import Log
from firstfault.run.reader import Ending, Report

_COUNTERS = [
    re.compile(rb"epoch['\"]?[ :=\[#]+(\d{1,15})", re.IGNORECASE),  # "Epoch 3:"
    re.compile(rb"(?:step|iter|iteration|batch)['\"]?[ :=\[#]+(\d{1,15})", re.IGNORECASE),  # "step 40 | loss 2.31"
    re.compile(rb"\| *(\d{1,15})/\d+ \["),  # " 12%|█▏ | 6/50 [00:02<00:09, 4.80it/s]"
]
_LAST_ROWS = 2000
_STALL_ADVICE = [
    "Next time, see where each rank waits with `py-spy dump --pid PID`, or set a timeout in init_process_group.",
    "If the job is silent this long by design, as when it saves or evaluates, raise --stall-after.",
]


class _Output:
    def __init__(self) -> None:
        self.ending: Ending | None = None

    def read(self, _size: int, /) -> bytes:
        message = self.ending or pickle.load(sys.stdin.buffer)
        if isinstance(message, bytes):
            return message
        self.ending = message
        return b""


def _report() -> Report:
    output = _Output()
    try:
        excerpts = read_job([Log("output", output)])
    except NoTextError:
        excerpts = []
    while not output.ending:
        output.read(0)
    job = Job.of(excerpts)
    return Report(_diagnose(job, output.ending), _reached(job))


def _diagnose(job: Job, ending: Ending) -> Diagnosis:
    from firstfault.classifier import Classifier  # a job that succeeds never needs it

    classifier = Classifier(ending.model)
    if ending.silent_for is None:
        return classifier.examine(job, ending.status).diagnosis
    silence = f"printed nothing for {ending.silent_for:g} s, and was ended."
    shown = classifier.examine(job).diagnosis
    if shown.cause:
        return replace(shown, summary=f"{shown.summary} The job then {silence}")
    unexplained = classifier.examine(Job([], []), ending.status).diagnosis
    return replace(unexplained, summary=f"The job {silence}", advice=_STALL_ADVICE, ignored=shown.ignored)


def _reached(job: Job) -> tuple[int, ...]:
    """The highest counters among the last rows of progress; without any counter, the number of those rows."""
    rows = [row for sheet in job.sheets for row in cut_lines(sheet.data, sheet.ends, sheet.progress[-_LAST_ROWS:])]
    text = b"\n".join(rows)
    counters = [max(map(int, counter.findall(text)), default=0) for counter in _COUNTERS]
    return (*counters, 0 if any(counters) else len(rows) // STEPS_OF_LIFE)


def main() -> None:
    answer: Report | str
    try:
        answer = _report()
    except Exception as error:
        answer = str(error) if isinstance(error, FirstfaultError) else repr(error)
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
