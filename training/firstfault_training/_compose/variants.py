"""Changes a real log in the ways that must not change its answer, or that change it in a known way."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from firstfault.chunk.progress import STEPS_OF_LIFE, shows_progress
from firstfault.taxonomy import FINISHED, NONE, UNKNOWN, Taxonomy
from firstfault.timeline import Timeline
from firstfault.timeline.events import Notice, Reported
from firstfault_training._compose.jobs import as_sample, by_stream, in_one_file
from firstfault_training._compose.pools import Pools
from firstfault_training._compose.printer import Row
from firstfault_training._compose.scenarios import SIGNAL_REASONS, Scenario
from firstfault_training._labelled_logs import Truth
from firstfault_training._samples import Sample

VARIANT = "variant"

_MONITORS = (
    "2025/03/04 10:00:{0:02}.000, {1}, 0 %, 412 MiB",
    "[monitor] 10:00:{0:02} gpu {1} utilisation 0 memory 412 temperature 31",
    "heartbeat {0}: the sidecar is alive, queue depth {1}",
    "    {1}     61     33     41      0      0      0      0   1593    2{0:02}",
    "10:00:{0:02} AM     all      0.25      0.00      0.13      0.00      0.00     99.6{1}",
    "sync: 0 files to upload, next check in {0} s\nsync: the bucket is up to date",
)
_SIGN_OFFS = (
    "Job finished at Tue Mar  4 10:00:00 UTC 2025",
    "Copying the results back to the project folder\nAll done.",
    "End time: 2025-03-04 10:00:00\nElapsed: 812 seconds",
    "Job ID: 812\nCluster: hpc\nCores per node: 8\nCPU Utilized: 00:12:41\nMemory Utilized: 3.1 GB",
    "==== epilogue ====\nNodes allocated: node7\nWalltime used: 00:13:32\nCleaning the scratch folder",
)
_LONGEST_PHRASE = re.compile(r"[A-Za-z][^\d]{19}")
_OPENING_ROWS = 24


class _Variant:
    def __init__(self, rows: list[Row], truth: Truth, first_fault: int, scenario: Scenario, chance: random.Random):
        """`first_fault` is the row before which nothing has gone wrong."""
        self.rows, self.truth, self.layout = list(rows), truth, in_one_file
        self._first_fault, self._scenario, self._chance = first_fault, scenario, chance
        self._out = scenario.out

    def _printed(self, *, keep_cause: bool = False) -> list[Row]:
        rows, self._out.rows = self._out.rows, []
        return rows if keep_cause else [row._replace(is_cause=False) for row in rows]

    def unchanged(self) -> None:
        """Only its end is changed, if anything."""

    def sign_off(self, pools: Pools) -> None:
        own = self._chance.choice(_SIGN_OFFS) if self._chance.random() < 0.6 else pools.text(FINISHED, self._chance)
        self._out.say(own, error=False)
        self.rows += self._printed()

    def sign_off_in_out(self, pools: Pools) -> None:
        self.rows = [row._replace(is_error=True) for row in self.rows]
        self._out.work(self._chance.choice((0, 5, 30)))
        self.sign_off(pools)
        self.layout = by_stream

    def monitor(self) -> None:
        form = self._chance.choice(_MONITORS)
        for second in range(self._chance.choice((3, 10, 60, 240))):
            self._out.say(form.format(second % 60, second % 4), error=False)
        rows = self._printed()
        if self._chance.random() < 0.4:  # it ran beside the job from the start
            self.rows[self._first_fault // 2 : self._first_fault // 2] = rows[:4]
        self.rows += rows

    def split(self) -> None:
        self.layout = by_stream

    def earlier_attempt(self) -> None:
        opening = self.rows[: min(self._first_fault, _OPENING_ROWS)]
        if sum(bool(_LONGEST_PHRASE.search(row.text)) and not row.text.startswith(" ") for row in opening) < 3:
            return
        self._out.work(self._chance.choice((0, 0, 5, 30)))
        self._scenario.end(self._chance.choice(("fault", "generic", "stop", "outside", "waiting")), last=False)
        self.rows = [*opening, *self._printed(), *self.rows]

    def failed_set_up(self) -> None:
        if self.truth.label != NONE or len(self.rows) > _OPENING_ROWS // 2:
            self._scenario.failed_set_up()
            at = self._chance.randint(0, min(self._first_fault, 3))
            self.rows[at:at] = self._printed()

    def survived_error(self) -> None:
        steps = [at for at, row in enumerate(self.rows[: self._first_fault]) if shows_progress(row.text.encode())]
        if places := steps[: -2 * STEPS_OF_LIFE]:
            self._scenario.survive(must_go_on=False)
            at = self._chance.choice(places)
            self.rows[at:at] = self._printed()

    def echoes(self) -> None:
        self._scenario.echo(0)
        self._scenario.aftermath(0, "fault")
        self.rows += self._printed()

    def explained(self) -> None:
        """The scheduler or the kernel says why it sent the signal, before the ranks feel it or after."""
        if reason := self._scenario.reason_for(self.truth.label):
            self.rows = [row._replace(is_cause=False) for row in self.rows]
            self._out.say(reason["text"], cause=True)
            at = self._chance.choice((self._first_fault, len(self.rows)))
            self.rows[at:at] = self._printed(keep_cause=True)
            self.truth = replace(self.truth, label=reason["label"], also=[])

    def next_command(self) -> None:
        """The job script goes on to another program, which works."""
        self._out.open()
        self._out.work(self._chance.choice((3, 12, 60, 250)))
        self.rows += self._printed()

    def excerpt(self) -> None:
        """As people paste a log: the part around its error."""
        causes = [at for at, row in enumerate(self.rows) if row.is_cause]
        before, after = (self._chance.choice((0, 2, 6, 15, 40)) for _ in range(2))
        if causes:
            self.rows = self.rows[max(causes[0] - before, 0) : causes[0] + after + 1]

    def still_running(self) -> None:
        if self._first_fault > _OPENING_ROWS // 4:
            self.rows = self.rows[: self._chance.randint(self._first_fault * 3 // 4, self._first_fault - 1)]
            self.truth = replace(self.truth, label=NONE, also=[])

    def other_ending(self) -> None:
        """A real start, with all its noise, and a composed end."""
        self.rows = self.rows[: self._chance.randint(self._first_fault // 2, self._first_fault * 9 // 10)]
        self.truth = replace(self.truth, label=self._scenario.end(self._scenario.any_ending()), also=[])
        self.rows += self._printed(keep_cause=True)


def variants_of(
    name: str, text: str, timeline: Timeline, truth: Truth, pools: Pools, taxonomy: Taxonomy, count: int
) -> Iterator[Sample]:
    """Takes a job of one log."""
    causes = {line for lines in truth.places.values() for line in lines}
    if truth.label != NONE and (not causes or truth.accepts(NONE)):
        return
    errors, first_fault = _errors_in(timeline, truth)
    lines = text.rstrip("\n").split("\n")
    rows = [Row(line, None, number in errors, number in causes) for number, line in enumerate(lines, 1)]
    first_fault = min(first_fault or len(rows), *(line - 1 for line in causes), len(rows))
    chance = random.Random(name)
    explains_echoes = truth.label in taxonomy and taxonomy[truth.label].role in ("fault", "generic")
    crashed = any(each.killed_its_process and each.place.line_number in causes for each in timeline.messages)
    signalled = not any(isinstance(each, Notice) or "KeyboardInterrupt" in each.text for each in timeline.messages)
    for _ in range(count):
        variant = _Variant(rows, truth, first_fault, Scenario(pools, chance), chance)
        starts = [variant.earlier_attempt, variant.failed_set_up, variant.survived_error, variant.other_ending]
        starts += [variant.other_ending] if truth.label == NONE else [variant.excerpt, variant.still_running]
        starts += [variant.echoes] if explains_echoes and truth.label not in (NONE, UNKNOWN) else []
        starts += [variant.next_command] if crashed else []
        starts += [variant.explained] * 8 if signalled and truth.label in SIGNAL_REASONS else []
        chance.choice([*starts, *[variant.unchanged] * 3])()
        ends = [variant.sign_off, variant.sign_off_in_out]
        if (draw := chance.random()) < 0.3:
            chance.choice(ends)(pools)
        elif draw < 0.55:
            chance.choice([variant.monitor, variant.monitor, variant.split])()
        yield as_sample(name, VARIANT, variant.rows, variant.truth, variant.layout)


def _errors_in(timeline: Timeline, truth: Truth) -> tuple[set[int], int | None]:
    """The lines that would go to standard error, and the last line before anything fails."""
    errors: set[int] = set()
    first_fault = None
    for message in timeline.messages:
        log = message.place.log
        start = log.line_number(message.traceback.first_row if message.traceback else message.place.row)
        if message.occurrences:
            last = max(copy.line_number for copy in (message.place, message.copies[-1]))
            errors.update(
                range(start, last + 1) if message.traceback else (each.line_number for each in message.copies)
            )
        if first_fault is None and truth.label != NONE and not isinstance(message, Reported):
            first_fault = max(start - 2, 1)
    return errors | {line for lines in truth.places.values() for line in lines}, first_fault
