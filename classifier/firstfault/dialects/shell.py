"""What shells, IDEs and notebooks say of a command that ended badly."""

import re

from firstfault.dialects.base import SIGNAL_PHRASE, SIGNAL_PHRASES, Dialect, Found, Rule, Source, exited
from firstfault.timeline.events import Exited
from firstfault.timeline.places import Place

_COMMON = (
    "Killed",
    "Terminated",
    "Aborted",
    "Segmentation fault",
    "Bus error",
    "Illegal instruction",
    "Floating point",
)
_DUMPED = r"(?: ?\(core dumped\)|: \d{1,2})?"
_AFTER_A_BAR = r"(?:(?<=[\d\])%.|s])|(?<=[^\x00-\x7f])|(?<=[\d\])%] ))"  # "4.80it/s]", "██", "12% "
_ZSH = {phrase.lower(): number for phrase, number in SIGNAL_PHRASES.items()} | {"abort": 6}


def _ended_in_zsh(log: Source, row: int, found: re.Match[str]) -> Found:
    yield Exited(Place(log, row), -_ZSH[found["phrase"]])


DIALECT = Dialect(
    rules=[
        *(
            Rule(
                sign,
                rf"(?:^|: line \d+: +\d+ |^\[\d+\][+-]? +)(?P<signal>{SIGNAL_PHRASE}){_DUMPED}(?:$|  | \()",
                f"job.sh: line 9: 4121 {next(each for each in SIGNAL_PHRASES if each.startswith(sign))}    python a.py",
                exited,
                most=64,
            )
            for sign in _COMMON
        ),
        *(
            Rule(
                f" {sign}  ",
                rf"^(?:zsh:|\[\d+\] +\+? ?\d+) (?P<phrase>{'|'.join(_ZSH)})\b",
                f"zsh: {sign}  python a.py",
                _ended_in_zsh,
                most=64,
            )
            for sign in ("killed", "abort", "segmentation fault", "bus error")
        ),
        Rule(
            "finished with exit code",
            r"^Process finished with exit code (?P<code>-?\d{1,10})",
            "Process finished with exit code 137 (interrupted by signal 9: SIGKILL)",
            exited,
        ),
        Rule(
            "process died ExitCode",
            r"process died ExitCode: (?P<code>\d{1,10})?",
            "[error] Disposing session as kernel process died ExitCode: 3221225477, Reason:",
            exited,
        ),
    ],
    leads={"^C": r"(?:\^[A-Z\[\\]){1,20}"},
    # A shell prints these straight after whatever the process left unfinished, such as a progress bar.
    cut_ins={sign: rf"{_AFTER_A_BAR}{sign}(?: exception)?{_DUMPED}$" for sign in _COMMON},
)
