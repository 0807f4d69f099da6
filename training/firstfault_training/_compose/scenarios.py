"""The courses that a job can take, each following one of the taxonomy's rules."""

import random

from firstfault.taxonomy import FINISHED, HARMLESS, NONE, UNKNOWN, WRAPPER
from firstfault_training._compose.pools import Pools
from firstfault_training._compose.printer import CHAIN_DURING, CHAIN_FROM, Printer, is_exception
from firstfault_training._examples import Example

_ENDINGS = {
    "fault": 36,
    "generic": 12,
    "waiting": 8,
    "deserted": 3,
    "signal": 7,
    "stop": 6,
    "outside": 5,
    "platform": 7,
    WRAPPER: 4,
    NONE: 26,
    "last_line": 9,
    "interrupt": 2,
    "kernel_assertion": 2,
    "detail": 3,
    "stall_warnings": 1,
    "timeout": 6,
    "mild_exception": 3,
}
_SPECIAL_ENDINGS = (
    "last_line",
    "interrupt",
    "kernel_assertion",
    "detail",
    "stall_warnings",
    "timeout",
    "mild_exception",
)
_SET_UP_LABELS = ("env.missing_dependency", "env.build_failure", "storage.not_found", "storage.permission")
_SET_UP_ERRORS = (
    "CondaError: Run 'conda init' before 'conda deactivate'",
    "CommandNotFoundError: Your shell has not been properly configured to use 'conda activate'.",
    "EnvironmentNameNotFound: Could not find conda environment: base2",
    "ERROR: Could not find a version that satisfies the requirement apex",
    "ERROR: No matching distribution found for apex",
    "ERROR: Could not open requirements file: [Errno 2] No such file or directory: 'requirements.txt'",
    "job.sh: line 7: module: command not found",
    "job.sh: line 9: venv/bin/activate: No such file or directory",
    "/bin/sh: 1: gpustat: not found",
    "mkdir: cannot create directory 'logs': File exists",
    "rm: cannot remove 'out/*': No such file or directory",
    'Lmod has detected the following error: The following module(s) are unknown: "cuda/11.2"',
    "fatal: not a git repository (or any of the parent directories): .git",
)
_KERNEL_ASSERTIONS = (
    "Indexing.cu:1308: indexSelectLargeIndex: block: [12,0,0], thread: [{},0,0] "
    "Assertion `srcIndex < srcSelectDimSize` failed.",
    "Loss.cu:250: nll_loss_forward_reduce_cuda_kernel_2d: block: [0,0,0], thread: [{},0,0] "
    "Assertion `t >= 0 && t < n_classes` failed.",
)
_OWN_EXCEPTIONS = ("Exception", "RuntimeError", "pipeline.errors.StageError", "__main__.NotReady")
_EXIT_CODES = {"process.killed": -9, "process.native_crash": -11, "process.cancelled": -15}
_WAITING = ("waiting", "deserted")
SIGNAL_REASONS = {
    "process.killed": ("memory.host_oom", "memory.host_oom", "scheduler.time_limit"),
    "process.cancelled": ("scheduler.time_limit", "scheduler.time_limit", "scheduler.preempted"),
}


class Scenario:
    def __init__(self, pools: Pools, chance: random.Random) -> None:
        self._pools = pools
        self._chance = chance
        self.out = Printer(chance)

    def compose(self) -> str:
        """Prints a whole job, and gives its label."""
        while self.out.has_opening and self._often(0.3):
            self._attempt(self._chance.choice(("fault", "generic", "stop", "outside", "waiting")), last=False)
            self.out.rows = [row._replace(is_cause=False) for row in self.out.rows]
        return self._attempt(self.any_ending(), last=True)

    def any_ending(self) -> str:
        return self._chance.choices(list(_ENDINGS), list(_ENDINGS.values()))[0]

    def _often(self, share: float) -> bool:
        return self._chance.random() < share

    def _text(self, pool: str) -> str:
        return self._pools.text(pool, self._chance)

    def _attempt(self, ending: str, *, last: bool) -> str:
        out = self.out
        if not out.rows and self._often(0.12):
            self.failed_set_up()
        out.open()
        self._noise()
        for _ in range(self._chance.choice((0, 0, 1, 1, 2))):
            out.work(self._chance.choice((0, 3, 12)))
            self.survive(must_go_on=ending == NONE)
        out.work(self._chance.choice((0, 0, 2, 10, 40)))
        self._noise()
        return self.end(ending, last=last)

    def failed_set_up(self) -> None:
        """A command of the job script fails before the job starts, and the script goes on."""
        for _ in range(self._chance.choice((1, 1, 2, 3))):
            if self._often(0.5):
                self.out.say(self._chance.choice(_SET_UP_ERRORS))
            else:
                self.out.say(self._text(f"{self._chance.choice(_SET_UP_LABELS)}: line"))

    def end(self, ending: str, *, last: bool = True) -> str:
        out = self.out
        rank = self._chance.randrange(out.size)
        if ending in _SPECIAL_ENDINGS:
            label: str = getattr(self, f"_end_by_{ending}")(rank)
            return label
        if ending == NONE or not self._pools[ending]:
            self._end_well()
            return NONE
        if ending == WRAPPER and self._often(0.15):
            out.say("Traceback (most recent call last):", cause=True)  # the log was cut off in mid-traceback
            out.say('  File "/app/train.py", line 12, in <module>\n    main()\n' * self._chance.randint(1, 9))
            return UNKNOWN
        if ending == WRAPPER:
            out.close(rank, 1, cause=True)
            return UNKNOWN
        fault = self._pools.draw(ending, self._chance)
        if ending in ("signal", "stop", "outside") and self._often(
            0.25
        ):  # handled, with the progress printed elsewhere
            out.traceback(self._text("fault exception"), None, top="load")
        if ending in ("signal", "stop") and fault["label"] in _EXIT_CODES and self._often(0.5):
            return self._end_by_signal(fault["label"], rank)
        if ending == "platform" and not is_exception(fault["text"]) and self._often(0.6):
            self._end_explained_late(fault["text"], rank)
        elif ending in ("outside", "stop") or (
            ending == "platform" and not is_exception(fault["text"]) and self._often(0.5)
        ):
            self._end_from_outside(fault["text"], rank, explains=ending != "stop")
        else:
            self._end_by_fault(fault, "fault" if ending == "platform" else ending, rank, last=last)
        self.shut_down()
        return fault["label"]

    def _noise(self) -> None:
        for _ in range(self._chance.choice((0, 0, 1, 2, 4))):
            self.out.log(self._text(HARMLESS), ("", "", "WARNING", "INFO"))

    def survive(self, *, must_go_on: bool) -> None:
        """Rule 3: an error that the job outlives."""
        out, draw = self.out, self._chance.random()
        rank = self._chance.choice((None, self._chance.randrange(out.size)))
        message = self._text(self._chance.choice(("fault exception", "fault exception", "generic exception")))
        if draw < 0.2:
            self._in_background(message)
            return
        for _ in range(self._chance.choice((1, 1, 1, 3))):
            level = self._chance.choice(("WARNING", "WARNING", "ERROR", ""))
            if draw < 0.33:  # caught and printed, with nothing to say so but where the traceback starts
                out.traceback(message, rank, top="probe")
            elif draw < 0.55:
                out.log(
                    self._chance.choice(("attempt 1 of 3", "skipping this sample", "using the plain path")), (level,)
                )
                out.traceback(
                    message,
                    None,
                    top=self._chance.choice(("fetch", "fetch", "<module>")) if level == "WARNING" else "fetch",
                )
            elif draw < 0.59 and must_go_on:
                out.script, level = "helper", ""
                out.traceback(message, None)  # a helper that the job started, and can do without
                out.script = "train"
            elif draw < 0.92:
                out.log(self._text(self._chance.choice(("fault line", "fault", "platform"))), (level,), rank)
            else:
                level = ""
                self.failed_set_up()
            if says_so := self._often(0.2):
                out.log(self._chance.choice(("Retrying in 2 s", "Falling back to the slow path")), ("", "INFO"), rank)
            shows_itself = says_so or draw < 0.55 or level == "WARNING"
            out.work(self._chance.choice((0, 0, 1, 5, 25) if shows_itself and not must_go_on else (2, 5, 9, 25, 70)))

    def _in_background(self, message: str) -> None:
        words, top = self._chance.choice(
            (
                ("Exception in thread Thread-3:", "_bootstrap_inner"),
                ("Exception ignored in: <function Loader.__del__ at 0x7f00>", "__del__"),
                ("Exception ignored in atexit callback: <function flush at 0x7f00>", "flush"),
                ("--- Logging error ---", "emit"),
            )
        )
        self.out.say(words)
        self.out.traceback(message, None, top=top)

    def shut_down(self) -> None:
        if self._often(0.12):
            self._in_background(self._text(self._chance.choice(("fault exception", "generic exception"))))
        if self._often(0.25):
            self._noise()

    def _end_well(self) -> None:
        self.out.work(self._chance.choice((1, 4, 20, 80, 250)))
        if self._often(0.1):
            self._stop_after_a_caught_error()
        elif self._often(0.6):
            self.out.say(self._text(FINISHED), error=False)
            self.shut_down()
            if self._often(0.15):
                self.out.log(
                    self._text(self._chance.choice(("deserted line", "stop line"))), ("WARNING", "")
                )  # ranks see each other leave
        elif self._often(0.5):
            self._noise()

    def _stop_after_a_caught_error(self) -> None:
        """A log that just stops, soon after yet another of the errors that the job has been catching all along."""
        message = self._text(self._chance.choice(("generic exception", "fault exception")))
        for _ in range(self._chance.randint(3, 9)):
            self.out.work(self._chance.choice((5, 12)))
            self.out.log("skipping this sample", ("ERROR", "WARNING"))
            self.out.traceback(message, None, top="score")
        self.out.work(self._chance.choice((0, 1, 3)))

    def echo(self, rank: int | None, kind: str | None = None) -> None:
        kind = kind or self._chance.choice(_WAITING)
        messages = [self._text(kind) for _ in range(self._chance.choice((1, 1, 2, 4)))]
        for other in (other for other in range(self.out.size) if other != rank and self._often(0.8)):
            for message in messages:
                self.out.state(message, other)
        if self.out.size > 1 and self._often(0.2):
            self.out.say("Fatal Python error: Aborted")

    def _end_by_last_line(self, rank: int) -> str:
        """A program prints why it stops, in words of its own or a known library's, and exits without a traceback."""
        out = self.out
        fault = self._pools.draw(self._chance.choice((f"{UNKNOWN}: line", "fault line", "platform line")), self._chance)
        out.log(fault["text"], ("", "", "ERROR", "FATAL"), rank if self._often(0.5) else None, cause=True)
        for _ in range(self._chance.choice((0, 0, 0, 1, 2))):
            out.log(self._text(self._chance.choice((f"{WRAPPER} line", HARMLESS))), ("", "INFO", "WARNING"))
        if out.size > 1 and self._often(0.3):
            self.echo(rank, "deserted")
        if self._often(0.6):
            out.close(rank, 1)
        return fault["label"]

    def _end_by_mild_exception(self, rank: int) -> str:
        """An exception that nothing caught ends a job, however harmless its words."""
        self.out.traceback(f"{self._chance.choice(_OWN_EXCEPTIONS)}: {self._text(HARMLESS)}", rank, cause=True)
        self.aftermath(rank, "generic")
        return UNKNOWN

    def _end_by_interrupt(self, rank: int) -> str:
        """Ctrl-C reaches the workers too, and they trip over each other as they leave."""
        self.out.traceback("KeyboardInterrupt", None, cause=True)
        for _ in range(self._chance.randint(1, 4)):
            noise = self._text(self._chance.choice(("deserted exception", "generic exception", "fault exception")))
            self.out.traceback(noise, rank, top=self._chance.choice(("_bootstrap", "_worker_loop", "<module>")))
        return "process.cancelled"

    def _end_by_kernel_assertion(self, rank: int) -> str:
        """A kernel's assertion spoils the device, so the next library call fails."""
        assertion = self._chance.choice(_KERNEL_ASSERTIONS)
        for thread in range(self._chance.choice((1, 4, 32))):
            self.out.say(assertion.format(thread), cause=True)
        self.out.state(self._text("gpu.library_error: exception"), rank)
        self.aftermath(rank, "fault")
        return "gpu.device_assert"

    def _end_by_detail(self, rank: int) -> str:
        """The exception only says that something failed. What did is below it, or was logged just before."""
        fault = self._pools.draw(self._chance.choice(("fault line", "fault line", "platform line")), self._chance)
        if before := self._often(0.4):
            self.out.log(fault["text"], ("", "ERROR"), rank, cause=True)
        self.out.traceback(self._text(f"{WRAPPER} exception"), rank)
        if not before:
            self.out.say(fault["text"], rank, cause=True)
        self.aftermath(rank, "fault")
        return fault["label"]

    def _end_by_timeout(self, rank: int) -> str:
        """Ranks go on with what an aborted collective left them, and raise errors of all kinds."""
        out, timeout = self.out, self._pools.draw("waiting line", self._chance)
        ranks = [each for each in range(out.size) if each == rank or self._often(0.4)]
        for each in ranks:
            out.log(timeout["text"], ("", "ERROR"), each, cause=True)
            for _ in range(self._chance.choice((0, 0, 2, 8))):
                out.log(self._text(self._chance.choice((HARMLESS, HARMLESS, f"{WRAPPER} line"))), ("", "ERROR"), each)
        for each in ranks[: self._chance.randint(1, len(ranks))] if out.has_rank_prefix else ():
            error = self._text(self._chance.choice(("fault exception", "fault exception", "generic exception")))
            out.traceback(error, each, top=self._chance.choice(("<module>", "<module>", "main")))
        if self._often(0.5):
            out.log(self._text("waiting line"), ("", "ERROR"), rank)
        self.aftermath(rank, "waiting")
        return timeout["label"]

    def _end_by_stall_warnings(self, rank: int) -> str:
        warning = self._pools.draw("waiting line", self._chance)
        for _ in range(self._chance.randint(3, 12)):
            self.out.log(warning["text"], ("WARNING",), rank, cause=True)
        return warning["label"]

    def _end_by_signal(self, label: str, rank: int) -> str:
        """Rule 2: a signal stands only until something explains it."""
        if self._often(0.5):
            self.echo(rank, "deserted")
            if self._often(0.3):
                self.echo(rank, "waiting")  # ranks that are not its neighbours only time out
        reason = self.reason_for(label) if self._often(0.45) else None
        if told_first := reason and self._often(0.3):
            self.out.say(reason["text"], cause=True)
        if reason and label == "process.killed":
            self.out.say("run.sh: line 9:  4121 Killed                  python train.py" if self.out.size == 1 else "")
        code = -6 if label == "process.native_crash" and self._often(0.4) else _EXIT_CODES[label]
        self.out.close(rank, code, cause=not reason)
        if reason and not told_first:
            self.out.say(reason["text"], cause=True)
        return reason["label"] if reason else label

    def reason_for(self, label: str) -> Example | None:
        """A line of the kernel's or the scheduler's that explains a signal."""
        pools = [pool for each in SIGNAL_REASONS.get(label, ()) if (pool := self._pools[f"{each}: line"])]
        return self._chance.choice(self._chance.choice(pools)) if pools else None

    def _end_explained_late(self, message: str, rank: int) -> None:
        """The scheduler or the kernel gives its reason after the ranks have felt it."""
        self.echo(rank, self._chance.choice(("deserted", "stop")))
        if self.out.size == 1 or self._often(0.5):
            self.out.close(rank, self._chance.choice((-9, -15, 1)))
            self.out.state(self._text(self._chance.choice(("signal line", "stop"))), None)
        self.out.say(message, cause=True)

    def _end_from_outside(self, message: str, rank: int, *, explains: bool) -> None:
        signal_first = explains and self._often(0.2)
        if signal_first:
            self.out.state(self._text("stop"), None)
        if is_exception(message) or self._often(0.8):
            self.out.state(message, None, cause=True)
        else:
            self.out.log(message, ("WARNING", "INFO"), cause=True)
        self.out.work(self._chance.choice((0, 0, 0, 0, 1, 2, 6, 20 * explains)))  # a scheduler allows some grace
        if not signal_first and self._often(0.4):
            self.out.state(self._text("stop"), None, cause=not explains)
        if self._often(0.25):
            self.echo(rank)
        if self._often(0.2):
            self.out.state(
                self._text(self._chance.choice(("generic exception", "fault exception"))), None
            )  # clean-up trips over the half-done work
        if self._often(0.3):
            self.out.close(rank, -15)

    def _end_by_fault(self, fault: Example, kind: str, rank: int, *, last: bool) -> None:
        out = self.out
        echo_first = kind not in _WAITING and self._often(0.12)
        if echo_first:
            self.echo(rank)
        if kind == "fault" and self._often(0.15):
            out.log(self._text(f"{fault['label']}: line"), ("", "", "ERROR", "ERROR", "WARNING"), rank, cause=True)
        for each in range(out.size) if not echo_first and self._often(0.25) else (rank,):
            self._raise(fault["text"], kind, each)
        if last and out.size > 1 and is_exception(fault["text"]) and self._often(0.35):
            if own_node := self._often(0.4):
                out.close(rank, 1)
            out.work(
                self._chance.choice((8, 60, 250, 250, 1500)), without=rank
            )  # the other ranks do not notice for a while
            if out.has_rank_prefix and not own_node and self._often(0.4):
                return
            if self._often(0.3):
                self._noise()
                out.work(self._chance.choice((8, 250)), without=rank)
            if own_node or self._often(0.4):
                self.echo(rank)
            out.close((rank + own_node) % out.size, -6 if own_node else 1)
            return
        out.work(self._chance.choice((0, 0, 0, 0, 1, 2)))
        if not echo_first and kind not in _WAITING and self._often(0.5):
            self.echo(rank)
        if kind in _WAITING and self._often(0.3):
            self.echo(rank, "deserted" if kind == "waiting" else "waiting")
        if kind == "signal" and self._often(0.2):
            out.state(self._text("fault exception"), None)
        if kind == "fault" and self._often(0.1):
            self.echo(rank, "generic exception")
        if kind in _WAITING and out.has_rank_prefix and self._often(0.3):
            out.state(self._text("fault exception"), rank)
        self.aftermath(rank, kind)

    def _raise(self, message: str, kind: str, rank: int) -> None:
        """Rule 1, in its several forms."""
        out, draw = self.out, self._chance.random()
        if not is_exception(message) or draw < 0.6:
            out.state(message, rank, cause=True)
        elif draw < 0.7:
            out.traceback(message, rank, top="load", cause=True)
            out.chain(self._chance.choice((CHAIN_FROM, CHAIN_DURING)), rank)
            out.traceback(
                self._text(self._chance.choice((f"{WRAPPER} exception", "generic exception")[: 1 + (kind == "fault")])),
                rank,
            )
        elif draw < 0.78:
            out.traceback(self._text("generic exception"), rank, top="lookup", cause=kind == "generic")
            out.chain(CHAIN_DURING, rank)
            out.traceback(message, rank, cause=True)
        elif draw < 0.86:
            out.traceback(self._text(f"{WRAPPER} exception"), rank)
            out.traceback(message, rank, top="_worker_loop", cause=True)
        elif draw < 0.95:
            out.log("Training stopped", ("ERROR", "CRITICAL", ""), rank)
            out.traceback(message, rank, top="main", cause=True)
        else:
            out.log(message, ("ERROR", ""), rank, cause=True)

    def aftermath(self, rank: int, kind: str) -> None:
        """Rule 7: what comes after the first fault does not replace it."""
        out, draw = self.out, self._chance.random()
        aborted = draw < 0.2 or (kind in _WAITING and draw < 0.6)
        if kind in _WAITING and self._often(0.15):  # it was ended long after
            out.state(self._text("outside line"), None)
        if aborted and kind != "signal":
            out.say(self._chance.choice(("Aborted (core dumped)", "Fatal Python error: Aborted", "")))
        if self._often(0.7):
            out.close(
                (rank + (aborted and kind != "deserted" and self._often(0.6))) % out.size,
                -6 if aborted else 1,
                summary=self._often(0.85),
            )
        if 0.57 < draw < 0.6:
            out.state(self._text("signal line"), None)
        elif 0.6 < draw < 0.66:
            out.state(self._text("outside line" if self._often(0.5) else "stop"), None)  # it hung until it was ended
        elif 0.66 < draw < 0.72:
            out.script = "evaluate"
            out.state(self._text("fault exception"), None)  # the script's next command lacks this one's output
        elif 0.72 < draw < 0.8:
            out.say(self._text(FINISHED), error=False)  # a job script signs off whatever happened
        elif 0.8 < draw < 0.9:
            out.state(self._text(WRAPPER), None)
