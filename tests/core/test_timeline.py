"""What the timeline joins across lines and files."""

from datetime import UTC, datetime

import pytest

from firstfault.timeline.events import Progress, Started
from firstfault.timeline.roster import Roster
from firstfault.timeline.times import moment
from logs import OOM, child_failed, job, oom, steps, timeline, watchdog_timeout

OPENING = "Loading the tokenizer and the model weights\nPreparing the training and validation splits"


def test_a_time_without_a_year_takes_the_jobs():
    job_ = timeline(watchdog_timeout(0), child_failed())

    assert job_.messages[0].time == datetime(2025, 9, 12, 10, 31, 7, tzinfo=UTC).timestamp()


def test_a_day_before_new_year_is_in_the_year_before():
    assert moment("12-31 23:59:59", datetime(2026, 1, 1, tzinfo=UTC)).year == 2025


def test_files_are_merged_by_their_times():
    files = {
        f"rank{rank}.log": f"2025-09-12 10:31:0{second} ERROR {word} failed"
        for rank, second, word in ((0, 5, "upload"), (1, 2, "mount"))
    }

    assert [each.process.rank for each in timeline(**files).messages] == [1, 0]


def test_a_flood_of_one_line_is_placed_at_its_first_row():
    flood = "\n".join(
        f"Loss.cu:250: block: [0,0,0], thread: [{at},0,0] Assertion `t >= 0` failed." for at in range(500)
    )

    assert timeline(steps(3), flood).messages[0].place.line_number == 4


def test_steps_and_restarts_are_events():
    job_ = timeline(OPENING, oom(), OPENING, steps(30))

    assert [len(each.repeated) for each in job_.of_kind(Started)] == [2]
    assert sum(each.steps for each in job_.of_kind(Progress)) == 30


def test_another_ranks_output_is_no_sign_of_life():
    others = job(*(f"[rank0]: prepared the shard number {shard}" for shard in range(9)))

    own, other = (timeline(f"[rank{rank}]: {OOM}", others).messages[0].output.own for rank in (0, 3))

    assert (own, other) == (9, 0)


@pytest.mark.parametrize(
    "name", ["localhost", "127.0.0.1", "10.0.0.7", "llama-worker-1", "vllm-7d9f-x2k4q", "3f2a9c41be07"]
)
def test_these_are_not_nodes(name):
    assert not Roster().is_node(name)


@pytest.mark.parametrize(
    "name", ["gpu-0103", "nid001117", "ip-10-101-43-20.ec2.internal", "gke-a3-pool-7f2c", "hgx-24567"]
)
def test_these_are_nodes(name):
    assert Roster().is_node(name)


def test_a_range_of_rows_keeps_its_prefixes_and_loses_control_codes():
    (log,) = timeline("starting", "[rank0]: token=ab\x08cd", "10%\r20%", "done").logs

    assert log.printed(1, 4) == "[rank0]: token=abcd\n10%\n20%\n"
