"""Who is named from what a job prints: watchdogs, barriers, launchers, stacks and RAS."""

import io
from pathlib import Path

import pytest

from firstfault.diagnosis import Frame
from firstfault.normalise.job import normalise
from firstfault.read.sources import Log
from logs import child_failed, job, oom, steps, traceback, watchdog_timeout

GLOO = "RuntimeError: [/pytorch/third_party/gloo/gloo/transport/tcp/"
TIMED_OUT = GLOO + "unbound_buffer.cc:78] Timed out waiting 1800000ms for recv operation to complete"
CLOSED = GLOO + "pair.cc:553] Connection closed by peer [10.0.0.7]:6874"


def logs(**files):
    return [Log(name.replace("_", "."), io.BytesIO(text.encode())) for name, text in files.items()]


def named(diagnosis):
    return [suspect.rank for suspect in diagnosis.suspects]


def py_spy(pid, *frames, heading=None):
    lines = [
        f"Process {pid}: python train.py",
        "Python v3.12.3 (/usr/bin/python3.12)",
        "",
        f'Thread {pid} (idle): "MainThread"',
    ]
    return job(
        *[f"=== {heading} ==="] * bool(heading),
        *lines,
        *(f"    {frame}" for frame in (*frames, "<module> (train.py:99)")),
    )


def ras(*findings):
    return job(
        *("NCCL version 2.28.9 compiled with CUDA 13.0", "", "Job summary", "===========", ""),
        "  Nodes  Processes         GPUs  Processes     GPUs",
        "(total)   per node  per process    (total)  (total)",
        "      2          2            1          4        4",
        "Group     Comms     Nodes     Ranks     Ranks     Ranks    Status  Errors",
        "    #  in group  per comm  per node  per comm  in group",
        "    0         1         2         2         4         4   RUNNING  MISMATCH",
        "    1         2         1         2         2         4   RUNNING  MISMATCH",
        *("", "Errors", "======", "", *findings),
    )


def nccl_joined(host, pid, rank, size):
    return job(
        f"{host}:{pid}:{pid} [0] NCCL INFO Bootstrap: Using ib0:10.0.0.{host[-1]}<0>",
        f"{host}:{pid}:{pid + 50} [0] NCCL INFO ncclCommInitRankConfig comm 0x55d0 rank {rank} nranks {size} cudaDev 0 nvmlDev 0 busId 18000 commId 0x8d1c - Init COMPLETE",
    )


TWO_NODES = job(*(nccl_joined(f"node{1 + rank // 2}", 100 + rank % 2, rank, 4) for rank in range(4)), steps())


def test_the_example_names_the_rank_its_node_and_its_line(classifier):
    diagnosis = classifier.classify_path(Path(__file__).parents[2] / "examples" / "hang")

    assert (
        diagnosis.summary
        == "Rank 0 on trainer-193 never entered barrier 13; it is in main.py:229. 3 ranks timed out waiting for it."
    )
    assert diagnosis.suspects[0].frame == Frame("main.py", 229, "evaluate")


def test_nccl_gives_a_silent_ranks_host(classifier):
    diagnosis = classifier.classify_text(job(TWO_NODES, *map(watchdog_timeout, (0, 1, 3))))

    assert [(suspect.rank, suspect.host) for suspect in diagnosis.suspects] == [(2, "node2")]


def test_a_place_in_a_smaller_communicator_is_not_a_rank(classifier):
    pairs = [nccl_joined(f"node{1 + rank // 2}", 100 + rank % 2, rank % 2, 2) for rank in range(4)]

    diagnosis = classifier.classify_text(job("world_size=4", *pairs, steps(), *map(watchdog_timeout, (0, 2, 3))))

    assert [(suspect.rank, suspect.host) for suspect in diagnosis.suspects] == [(1, None)]


@pytest.mark.parametrize(
    "line",
    [
        "[E ProcessGroupNCCL.cpp:587] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(OpType=ALLREDUCE, Timeout(ms)=1800000) ran for 180466{0} milliseconds before timing out.",
        "[E ProcessGroupNCCL.cpp:828] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=91, OpType=BROADCAST, Timeout(ms)=1800000) ran for 180466{0} milliseconds before timing out.",
        "[rank{0}]:[E811 02:11:09.12 ProcessGroupNCCL.cpp:607] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=91, OpType=_ALLGATHER_BASE, NumelIn=8, NumelOut=32, Timeout(ms)=600000) ran for 600011 milliseconds before timing out.\n"
        "[rank{0}]:[E811 02:11:09.13 ProcessGroupNCCL.cpp:1664] [PG 0 (default_pg) Rank {0}] Exception (either an error or timeout) detected by watchdog at work: 91, last enqueued NCCL work: 92, last completed NCCL work: 90.",
    ],
)
def test_older_watchdogs_are_read(classifier, line):
    assert named(classifier.classify_text(job("world_size=4", steps(), *map(line.format, (0, 2, 3))))) == [1]


def test_places_in_groups_that_pass_for_ranks_accuse_nobody(classifier):
    line = "[E ProcessGroupNCCL.cpp:828] [Rank {}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=91, OpType=ALLREDUCE, Timeout(ms)=1800000) ran for {} milliseconds before timing out."
    timeouts = [line.format(rank % 2, 1800100 + rank) for rank in range(4)]

    assert named(classifier.classify_text(job(TWO_NODES, *timeouts))) == []


@pytest.mark.parametrize(("sequence", "suspected"), [(1, True), (91, False)])
def test_a_first_collective_that_all_entered_points_at_the_transport(classifier, sequence, suspected):
    line = "[rank{0}]:[E811 02:11:09.12 ProcessGroupNCCL.cpp:607] [Rank {0}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={1}, OpType=ALLREDUCE, NumelIn=8, NumelOut=8, Timeout(ms)=600000) ran for 600011 milliseconds before timing out."

    diagnosis = classifier.classify_text(job("world_size=4", *(line.format(rank, sequence) for rank in range(4))))

    assert ("NCCL_P2P_DISABLE" in diagnosis.advice[0]) == suspected


def test_one_nodes_log_does_not_accuse_the_other_node(classifier):
    assert named(classifier.classify_text(job("world_size=16", steps(), *map(watchdog_timeout, range(8))))) == []


@pytest.mark.parametrize("printed", ["NCCL version 2.28.9\n", ""])
def test_a_node_whose_log_just_stops_is_named_by_that_log(classifier, printed):
    first = job("world_size=4", steps(), *map(watchdog_timeout, (0, 1)), child_failed(0, -6, "gpu-011"))

    diagnosis = classifier.classify_logs(logs(**{"gpu-011_log": first, "gpu-012_log": printed}))

    assert [(suspect.rank, suspect.host) for suspect in diagnosis.suspects] == [(2, "gpu-012"), (3, "gpu-012")]


def test_ranks_that_a_launcher_ended_before_they_reported_are_not_accused(classifier):
    greetings = [f"rank {rank}/8 on node{rank // 4}, pid {100 + rank}" for rank in range(8)]

    diagnosis = classifier.classify_text(
        job(*greetings, steps(), *(traceback(TIMED_OUT, rank) for rank in (1, 2, 5, 7)))
    )

    assert (diagnosis.label, diagnosis.suspects) == ("comm.collective_timeout", [])


def test_a_monitored_barrier_names_them(classifier):
    failure = traceback("RuntimeError: [Rank 0]: Ranks 2, 5 failed to pass monitoredBarrier in 2000 ms", 0)

    assert named(classifier.classify_text(job(steps(), failure))) == [2, 5]


def test_fingerprints_of_collectives_name_the_odd_one(classifier):
    line = "RuntimeError: Detected mismatch between collectives on ranks. Rank {} is running collective: CollectiveFingerPrint(SequenceNumber=17, OpType={}, TensorShape=[85056], TensorDtypes=Float), but Rank 0 is running collective: CollectiveFingerPrint(SequenceNumber=0OpType=GATHER)."
    failures = [traceback(line.format(rank, "BROADCAST" if rank == 1 else "ALLREDUCE"), rank) for rank in range(4)]

    diagnosis = classifier.classify_text(job(steps(), *failures))

    assert (diagnosis.label, named(diagnosis)) == ("comm.rank_mismatch", [1])


def test_the_first_to_exit_is_named_only_if_it_printed_no_error(classifier):
    lost = job("world_size=3", steps(), traceback(CLOSED, 0), traceback(CLOSED, 1))

    assert named(classifier.classify_text(job(lost, child_failed(2)))) == [2]
    assert named(classifier.classify_text(job(lost, traceback(CLOSED, 2), child_failed(2)))) == []


def test_a_rank_with_an_error_of_its_own_needs_no_suspects(classifier):
    diagnosis = classifier.classify_text(job("world_size=4", steps(), oom(3), *map(watchdog_timeout, (0, 1))))

    assert (diagnosis.label, diagnosis.suspects) == ("memory.gpu_oom", [])


def test_ras_names_a_dead_process_by_its_address_and_pid(classifier):
    dead = ras(
        "DEAD",
        "  1 job process is considered dead (unreachable via the RAS network)",
        "  Process 101 on node 10.0.0.2 managing GPU 1",
    )

    diagnosis = classifier.classify_logs(logs(job_out=job(TWO_NODES, watchdog_timeout(0)), ncclras_txt=dead))

    assert [(suspect.rank, suspect.host) for suspect in diagnosis.suspects] == [(3, "node2")]


BEHIND_IN_JOB = (
    "#0-0 (cf747ecd8db752c3) MISMATCH",
    "  Communicator ranks have different AllReduce operation counts",
    "  3 ranks have launched up to operation 8",
    "  Rank 3 has launched up to operation 7 -- GPU 1 managed by process 101 on node 10.0.0.2",
)


def test_ras_names_the_rank_that_launched_fewer(classifier):
    assert named(
        classifier.classify_logs(logs(job_out=job(TWO_NODES, watchdog_timeout(0)), ncclras_txt=ras(*BEHIND_IN_JOB)))
    ) == [3]


def test_a_rank_that_is_behind_because_it_waits_elsewhere_is_not_named(classifier):
    status = ras(
        *BEHIND_IN_JOB,
        "#1-0 (8e8a12f1a6a47386) MISMATCH",
        "  Communicator ranks have different AllReduce operation counts",
        "  Rank 1 has launched up to operation 12 -- GPU 1 managed by process 101 on node 10.0.0.2",
        "  Rank 0 has launched up to operation 11 -- GPU 0 managed by process 100 on node 10.0.0.2",
    )

    assert named(classifier.classify_logs(logs(job_out=job(TWO_NODES, watchdog_timeout(0)), ncclras_txt=status))) == []


IN_ALL_REDUCE = ("all_reduce (torch/distributed/distributed_c10d.py:3252)", "step (train.py:50)")
IN_LOADER = (
    "_PollLikeSelector.select (selectors.py:415)",
    "_BaseDataLoaderIter.__next__ (torch/utils/data/dataloader.py:725)",
    "main (train.py:41)",
)
A_WORKER = ("read (shards.py:20)", "_worker_loop (torch/utils/data/_utils/worker.py:349)")


def stalled(classifier, stacks):
    return classifier.diagnose(normalise(logs(output=steps(), stacks_txt=stacks)), -15, silent_for=600)


def test_a_lone_process_that_stalled_is_shown_with_its_own_frame(classifier):
    diagnosis = stalled(classifier, job(py_spy(7, *IN_LOADER, heading="node7"), py_spy(8, *A_WORKER, heading="node7")))

    assert (diagnosis.label, diagnosis.cause.frame) == ("process.stalled", Frame("train.py", 41, "main"))
    assert diagnosis.summary == "The job printed nothing for 600 s, and was ended. It was in train.py:41, in main."
    assert "train.py:41 waits for" in diagnosis.advice[0] and "py-spy" not in " ".join(diagnosis.advice)


def test_a_workers_stack_is_not_its_ranks(classifier):
    stacks = job(
        py_spy(7, *IN_ALL_REDUCE, heading="node7 rank 0"),
        py_spy(8, *IN_LOADER, heading="node7 rank 1"),
        py_spy(9, *A_WORKER, heading="node7 child of rank 1"),
    )

    diagnosis = stalled(classifier, stacks)

    assert diagnosis.label == "comm.collective_timeout"
    assert [(each.rank, each.host, each.frame.line) for each in diagnosis.suspects] == [(1, "node7", 41)]


def test_ranks_that_all_stalled_outside_collectives_accuse_nobody(classifier):
    diagnosis = stalled(
        classifier, job(*(py_spy(7 + rank, *IN_LOADER, heading=f"node7 rank {rank}") for rank in range(4)))
    )

    assert (diagnosis.label, diagnosis.suspects) == ("process.stalled", [])


def test_a_stopped_process_is_named(classifier):
    stopped = job("=== node7 rank 1 ===", "Process 8: python train.py", "No stack: the process is stopped")

    assert named(stalled(classifier, job(py_spy(7, *IN_ALL_REDUCE, heading="node7 rank 0"), stopped))) == [1]


def test_a_secret_in_a_frames_path_is_masked(classifier):
    token = "hf_" + "aB3dE6gH9" * 4
    stacks = job(
        py_spy(7, *IN_ALL_REDUCE, heading="node7 rank 0"),
        py_spy(8, f"read (/tmp/{token}/shards.py:20)", heading="node7 rank 1"),
    )

    diagnosis = stalled(classifier, stacks)

    assert named(diagnosis) == [1]
    assert token not in str(diagnosis.to_dict())


def test_an_older_ras_names_the_missing_rank(classifier):
    status = ras(
        "#0-0 (cf264af53edbe986) INCOMPLETE", "  Missing communicator data from 1 rank", "  The missing rank: 2"
    )

    assert named(classifier.classify_logs(logs(ncclras_txt=status))) == [2]


def test_differing_counts_in_ras_are_no_failure_but_an_error_below_them_is(classifier):
    running = job(steps(), ras(*BEHIND_IN_JOB))

    assert classifier.classify_text(running).label == "none"
    assert classifier.classify_text(job(running, oom())).label == "memory.gpu_oom"


def test_stacks_alone_show_one_rank_in_another_collective(classifier):
    other = ("all_gather (torch/distributed/distributed_c10d.py:4394)", "step (train.py:52)")
    stacks = [
        py_spy(7 + rank, *(other if rank == 2 else IN_ALL_REDUCE), heading=f"node7 rank {rank}") for rank in range(4)
    ]

    diagnosis = classifier.classify_text(job(*stacks))

    assert (diagnosis.label, named(diagnosis)) == ("comm.rank_mismatch", [2])


def test_a_rank_left_behind_in_a_smaller_group_is_not_named_for_standing_out(classifier):
    barrier = ("barrier (torch/distributed/distributed_c10d.py:5030)", "main (train.py:70)")
    stacks = [
        py_spy(7 + rank, *(IN_ALL_REDUCE if rank == 2 else barrier), heading=f"node7 rank {rank}") for rank in range(4)
    ]

    assert named(stalled(classifier, job(*stacks))) == []


def test_without_the_jobs_size_it_is_not_said_that_no_rank_is_missing(classifier):
    diagnosis = classifier.classify_text(job(steps(), *map(watchdog_timeout, range(8))))

    assert (
        diagnosis.summary == "8 ranks timed out waiting in all_reduce 875. Nothing shows which rank held the others up."
    )


def test_a_rank_that_is_missing_from_a_pasted_excerpt_is_not_accused(classifier):
    issue = job(
        "### Describe the bug",
        "My training hangs after an hour, and I see this:",
        "```",
        *map(watchdog_timeout, (0, 2)),
        "```",
    )

    diagnosis = classifier.classify_text(issue)

    assert (diagnosis.label, diagnosis.suspects) == ("comm.collective_timeout", [])
