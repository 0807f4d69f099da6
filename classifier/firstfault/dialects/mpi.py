"""Open MPI, MPICH's and Intel's Hydra, HPE's PALS and IBM's jsrun."""

import re

from firstfault.dialects.base import Dialect, Found, Rule, Source, exit_code_in, exited
from firstfault.timeline.events import Exited, Tie
from firstfault.timeline.places import Place
from firstfault.timeline.process import Process

_REACH_BYTES = 2000


def _primary_job_ended(log: Source, row: int, _: re.Match[str]) -> Found:
    """The rank and its code are in a later box: "Process name: [[41,1],3]", "Exit code: 1"."""
    first = re.compile(rb"Process name: \[(?:\[\d+,\d+\]|[^\],]+),(\d{1,7})\]").search(log.data, log.start(row))
    yield Exited(Place(log, row), 1, about=Process(int(first[1]) if first else None))


def _hydra_ended(log: Source, row: int, found: re.Match[str]) -> Found:
    """The rank and its host are a row or two above."""
    start = log.start(row)
    named = re.findall(
        rb"(?:RANK (\d{1,7}) )?PID \d+ RUNNING AT ([\w.-]+)", log.data[max(start - _REACH_BYTES, 0) : start]
    )
    rank, host = named[-1] if named else (b"", b"")
    process = Process(int(rank) if rank else None, host=host.decode() or None)
    yield Tie(process)
    yield Exited(Place(log, row), exit_code_in(found), about=process)


DIALECT = Dialect(
    rules=[
        Rule(
            "noticed that process rank",
            r"process rank (?P<rank>\d{1,7}) with PID \d+ on node (?P<host>[\w.-]+) "
            r"exited(?: on(?: signal (?P<signal>\d+))?)?",
            "mpirun noticed that process rank 3 with PID 0 on node node7 exited on signal 9 (Killed).",
            exited,
        ),
        Rule(
            "Primary job",
            r"Primary job +terminated normally",
            "Primary job  terminated normally, but 1 process returned",
            _primary_job_ended,
        ),
        Rule(
            "(first noticed rank ",
            r"\(first noticed rank (?P<rank>\d{1,7})\) terminated with signal (?P<signal>\d{1,2})",
            "ERROR:  One or more process (first noticed rank 41) terminated with signal 7 (core dumped)",
            exited,
        ),
        Rule(
            "MPI_ABORT was invoked",
            r"MPI_ABORT was invoked on rank (?P<rank>\d{1,7})",
            "MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD",
            exited,
        ),
        Rule(
            "KILLED BY SIGNAL", r"KILLED BY SIGNAL: (?P<signal>\d+)", "=   KILLED BY SIGNAL: 9 (Killed)", _hydra_ended
        ),
        Rule(
            "THE EXIT STRING",
            r"EXIT STRING: .*\(signal (?P<signal>\d+)\)",
            "YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed (signal 9)",
            _hydra_ended,
        ),
        Rule("=   EXIT ", r"EXIT (?:CODE|STATUS): (?P<code>\d{1,4})", "=   EXIT CODE: 139", _hydra_ended),
        *(
            Rule(
                sign,
                r"^(?:(?P<host>[\w.-]+): )?rank (?P<rank>\d{1,7}) "
                r"(?:died from signal (?P<signal>\d{1,2})|exited with code (?P<code>\d{1,4}))",
                f"x1002c3s4b0n0.hsn.cluster.example: rank 1733{sign}6",
                exited,
            )
            for sign in (" died from signal ", " exited with code ")
        ),
    ],
    prefixes={
        "[1,3]<stderr>:": r"(?P<tag>\[\d+,(?P<likely_rank>\d{1,7})\])(?:<std\w+>:|(?= ))",
        "[3]": r"(?P<tag>\[(?P<likely_rank>\d{1,5})\])(?::?(?= (?! *\+? ?\d+ (?:segm|abort|kill|bus)))|$)",
        # Open MPI pads the pid to five digits, and UCX adds two more numbers; a logger's "[trainer:620]" has neither.
        "[node7:04657]": r"\[(?P<host>[A-Za-z][\w.-]{0,80}):(?P<pid>\d{5,9}|\d{1,4}(?= *:\d+:))(?: *:\d+: *\d+)?\]",
    },
)
