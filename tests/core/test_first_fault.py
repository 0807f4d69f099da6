"""The taxonomy's rules, each shown on a small job."""

import io

import pytest

from firstfault import Log
from logs import OOM, child_failed, job, oom, steps, traceback, watchdog_timeout

PEER_LOST = "RuntimeError: [/pytorch/third_party/gloo/gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.7]:52390"
TIME_LIMIT = "slurmstepd: error: *** JOB 812 ON node17 CANCELLED AT 2025-09-12T10:31:12 DUE TO TIME LIMIT ***"
OPENING = "Loading the tokenizer and the model weights\nPreparing the training and validation splits"
FINISHED = "{'train_runtime': 812.4, 'train_samples_per_second': 3.1, 'train_loss': 0.61, 'epoch': 3.0}"


def test_timeout_after_another_ranks_oom_is_an_echo(classifier):
    diagnosis = classifier.classify_text(
        job(steps(), oom(rank=3), watchdog_timeout(0), watchdog_timeout(1), child_failed(3))
    )

    assert (diagnosis.label, diagnosis.cause.rank, diagnosis.cause.host) == ("memory.gpu_oom", 3, "node17")
    assert (diagnosis.cause.line, diagnosis.cause.text) == (18, OOM)
    assert [(echo.label, echo.ranks) for echo in diagnosis.echoes] == [("comm.collective_timeout", [0, 1])]
    assert (diagnosis.ended, diagnosis.action, diagnosis.suspects) == ("failed", "fix", [])


def test_a_fault_printed_after_its_echo_is_still_first(classifier):
    diagnosis = classifier.classify_text(job(steps(), traceback(PEER_LOST, 0), oom(rank=2), child_failed(2)))

    assert (diagnosis.label, diagnosis.cause.rank) == ("memory.gpu_oom", 2)


def test_what_a_rank_raises_after_its_own_timeout_is_not_the_cause(classifier):
    garbage = (
        "RuntimeError: The size of tensor a (0) must match the size of tensor b (512) at non-singleton dimension 1"
    )

    diagnosis = classifier.classify_text(job(steps(), watchdog_timeout(0), traceback(garbage, 0), child_failed(0, -6)))

    assert diagnosis.label == "comm.collective_timeout"


def test_other_nodes_may_print_progress_long_after_the_fault(classifier):
    log = job(steps(), oom(rank=11), child_failed(11), steps(40, start=11), watchdog_timeout(0), child_failed(0, -6))

    diagnosis = classifier.classify_text(log)

    assert (diagnosis.label, diagnosis.cause.rank) == ("memory.gpu_oom", 11)


def test_the_abort_that_ends_a_timeout_is_not_a_crash(classifier):
    diagnosis = classifier.classify_text(job(steps(), watchdog_timeout(0), watchdog_timeout(1), child_failed(0, -6)))

    assert diagnosis.label == "comm.collective_timeout"


def test_sigkill_stands_until_the_scheduler_explains_it(classifier):
    killed = job(steps(), child_failed(2, -9))
    reason = (
        "slurmstepd: error: Detected 1 oom_kill event in StepId=812.batch. Some of the step tasks have been OOM Killed."
    )

    assert classifier.classify_text(killed).label == "process.killed"
    explained = classifier.classify_text(job(killed, reason))
    assert (explained.label, explained.cause.rank) == ("memory.host_oom", 2)


def test_only_a_wrapper_is_unknown_and_names_the_rank_that_left(classifier):
    diagnosis = classifier.classify_text(job(steps(), child_failed(5)))

    assert (diagnosis.label, diagnosis.action, diagnosis.fingerprint) == ("unknown", "investigate", None)
    assert [(suspect.rank, suspect.host) for suspect in diagnosis.suspects] == [(5, "node17")]
    assert diagnosis.similar_issues == []


def test_the_rank_that_never_reported_a_timeout_is_the_suspect(classifier):
    diagnosis = classifier.classify_text(job("world_size=4", steps(), *map(watchdog_timeout, (0, 1, 3))))

    assert [suspect.rank for suspect in diagnosis.suspects] == [2]


def test_the_rank_whose_sequence_number_lags_is_the_suspect(classifier):
    timeouts = [watchdog_timeout(rank, sequence=874 if rank == 1 else 875) for rank in range(4)]

    assert [suspect.rank for suspect in classifier.classify_text(job(steps(), *timeouts)).suspects] == [1]


def test_a_caught_error_is_ignored(classifier):
    caught = traceback("ConnectionResetError: [Errno 104] Connection reset by peer", caught=True)

    diagnosis = classifier.classify_text(
        job(steps(), "WARNING upload failed, retrying", caught, steps(20, 11), TIME_LIMIT)
    )

    assert (diagnosis.label, diagnosis.cause.host) == ("scheduler.time_limit", "node17")
    assert "the job went on" in [ignored.why for ignored in diagnosis.ignored if "Connection reset" in ignored.text]


def test_shutdown_noise_after_the_finish_is_no_failure(classifier):
    noise = traceback("AttributeError: 'NoneType' object has no attribute 'close'", caught=True)

    diagnosis = classifier.classify_text(
        job(steps(), FINISHED, "Exception ignored in: <function Pool.__del__ at 0x7f00>", noise)
    )

    assert (diagnosis.label, diagnosis.ended, diagnosis.cause, diagnosis.action) == ("none", "finished", None, "none")


def test_a_log_that_just_stops_is_unclear(classifier):
    diagnosis = classifier.classify_text(steps(30))

    assert (diagnosis.label, diagnosis.ended) == ("none", "unclear")
    assert "running, hung or killed" in diagnosis.summary


@pytest.mark.parametrize(
    ("last_attempt", "label"),
    [(job(steps(30), FINISHED), "none"), (traceback("KeyError: 'eval_loss'"), "code.exception")],
)
def test_only_the_last_attempt_counts(classifier, last_attempt, label):
    assert (
        classifier.classify_text(job(OPENING, steps(), oom(0), child_failed(0), OPENING, last_attempt)).label == label
    )


def test_a_wrapper_exception_is_looked_through(classifier):
    inner = traceback("FileNotFoundError: [Errno 2] No such file or directory: 'data/part-0007.npy'", caught=True)
    outer = traceback("torch.multiprocessing.spawn.ProcessRaisedException: ")

    diagnosis = classifier.classify_text(job(outer, "", "-- Process 2 terminated with the following error:", inner))

    assert (diagnosis.label, diagnosis.cause.rank) == ("storage.not_found", 2)


def test_nccl_is_judged_by_its_last_error(classifier):
    message = job(
        "torch.distributed.DistBackendError: NCCL error in: /pytorch/NCCLUtils.cpp:93, unhandled cuda error, NCCL version 2.27.3",
        "ncclUnhandledCudaError: Call to CUDA function failed.",
        "Last error:",
        "Cuda failure 2 'out of memory'",
    )

    diagnosis = classifier.classify_text(traceback(message.rstrip(), 1))

    assert (diagnosis.label, diagnosis.cause.text) == ("memory.gpu_oom", "Cuda failure 2 'out of memory'")


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("NVRM: Xid (PCI:0000:3b:00): 79, pid=4021, GPU has fallen off the bus.", "gpu.hardware"),
        (
            "NVRM: Xid (PCI:0000:3b:00): 31, pid=4021, Ch 00000008, MMU Fault: ENGINE GRAPHICS faulted. Fault is of type FAULT_PDE",
            "gpu.illegal_access",
        ),
        ("RuntimeError: CUDA error: out of memory", "memory.gpu_oom"),
        ("ModuleNotFoundError: No module named 'flash_attn'", "env.missing_dependency"),
    ],
)
def test_a_lone_error_line(classifier, line, label):
    assert classifier.classify_text(line).label == label


def test_a_node_is_replaced_only_when_it_is_named(classifier):
    fault = traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered", 3)

    assert classifier.classify_text(job(steps(), fault)).action == "investigate"
    assert classifier.classify_text(job(steps(), fault, child_failed(3))).action == "replace_node"


@pytest.mark.parametrize(
    ("status", "label"),
    [(137, "process.killed"), (-11, "process.native_crash"), (143, "process.cancelled"), (3, "unknown")],
)
def test_a_job_known_to_have_failed_is_never_none(classifier, status, label):
    diagnosis = classifier.classify_text(steps(), exit_status=status)

    assert (diagnosis.label, diagnosis.ended) == (label, "failed")


def test_a_known_failure_is_put_down_to_an_uncaught_exception_however_early(classifier):
    log = job(steps(), oom(), steps(300, start=11))

    assert classifier.classify_text(log, exit_status=1).label == "memory.gpu_oom"


def test_a_launchers_abort_long_after_the_fault_leaves_the_confidence_a_number(classifier):
    abort = traceback("ProcessExitedException: process 0 terminated with signal SIGABRT", 0)

    assert 0 < classifier.classify_text(job(oom(3), steps(), abort)).confidence < 1


@pytest.mark.parametrize("grace", ["", steps(8, start=21)], ids=["at once", "after more steps"])
def test_the_signal_that_follows_a_time_limit_is_its_echo(classifier, grace):
    received = "W0912 10:31:12.100000 40 torch/distributed/elastic/agent/server/api.py:704] Received Signals.SIGTERM death signal, shutting down workers"
    raised = traceback("torch.distributed.elastic.multiprocessing.api.SignalException: Process 40 got signal: 15")

    diagnosis = classifier.classify_text(job(OPENING, steps(), TIME_LIMIT, grace, received, raised, received, raised))

    assert diagnosis.label == "scheduler.time_limit"


def test_an_issue_is_judged_by_its_pasted_log_and_not_its_prose(classifier):
    prose = (
        "Training crashes\n\n### Describe the bug\nI get a segmentation fault sometimes, and we saw NCCL timeouts.\n"
    )

    assert classifier.classify_text(prose).label == "none"
    assert classifier.classify_text(job(prose, "```", oom(), "```", "Thanks for any help!")).label == "memory.gpu_oom"


def test_ranks_are_ordered_by_their_times(classifier):
    lines = [f"[rank{rank}]: 2025-09-12 10:31:0{second},120 ERROR {OOM}" for rank, second in ((0, 5), (1, 2), (2, 7))]

    cause = classifier.classify_text(job(steps(), *lines)).cause

    assert (cause.rank, cause.time) == (1, "2025-09-12 10:31:02,120")


SIGN_OFF = "Job finished at Tue Mar  4 10:00:00 UTC 2025"
MONITORS = ["2025/03/04 10:00:{:02}.000, 0, 97 %, 40000 MiB", "watcher: tick {}, the queue is empty"]


@pytest.mark.parametrize("crash", [oom(), f"ERROR {OOM}"], ids=["raised", "logged"])
def test_the_job_scripts_sign_off_does_not_undo_a_crash(classifier, crash):
    files = {"job.out": job(steps(30), SIGN_OFF), "job.err": crash}

    apart = classifier.classify_logs(Log(name, io.BytesIO(text.encode())) for name, text in files.items())

    assert apart.label == classifier.classify_text(job(steps(30), crash, SIGN_OFF)).label == "memory.gpu_oom"


@pytest.mark.parametrize("monitor", MONITORS)
def test_a_monitor_that_prints_on_does_not_undo_a_crash(classifier, monitor):
    assert classifier.classify_text(job(steps(), oom(), *map(monitor.format, range(60)))).label == "memory.gpu_oom"


@pytest.mark.parametrize(
    "early",
    [
        "ERROR: No matching distribution found for tensorboardx",
        "CondaError: Run 'conda init' before 'conda activate'",
        "run.sh: line 4: nvitop: command not found",
    ],
)
def test_a_failed_command_of_the_set_up_is_not_the_cause(classifier, early):
    assert classifier.classify_text(job(early, OPENING, steps(3), oom())).label == "memory.gpu_oom"


@pytest.mark.parametrize(
    ("ending", "label"),
    [
        (
            job(traceback("KeyError: 'rope_type'", caught=True), "Received sigquit from a child process.", "Killed"),
            "code.exception",
        ),
        (
            job(oom(3), "slurmstepd: error: *** JOB 812 ON node17 CANCELLED AT 2025-09-12T16:31:12 ***"),
            "memory.gpu_oom",
        ),
        (
            job(traceback("KeyboardInterrupt"), traceback("BrokenPipeError: [Errno 32] Broken pipe")),
            "process.cancelled",
        ),
        (
            job(
                "Indexing.cu:1146: indexSelectLargeIndex: block: [4,0,0], thread: [9,0,0] Assertion `srcIndex < srcSelectDimSize` failed.",
                traceback("RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasGemmEx`"),
            ),
            "gpu.device_assert",
        ),
    ],
    ids=["an engine's closing kill", "a crash, a hang, then scancel", "Ctrl-C and its noise", "a kernel's assertion"],
)
def test_what_follows_a_fault_does_not_replace_it(classifier, ending, label):
    assert classifier.classify_text(job(steps(), ending)).label == label


@pytest.mark.parametrize("order", [1, -1], ids=["the notice last", "the notice first"])
@pytest.mark.parametrize(
    "notice",
    [
        "slurmstepd: error: *** JOB 4711 ON node1 CANCELLED AT 2026-03-14T09:00:12 DUE TO TIME LIMIT ***",
        "=>> PBS: job killed: walltime 3612 exceeded limit 3600",
    ],
)
def test_a_schedulers_notice_explains_a_ranks_sigterm(classifier, notice, order):
    ending = [child_failed(exitcode=-15), notice][::order]

    assert classifier.classify_text(job(steps(), *ending)).label == "scheduler.time_limit"


@pytest.mark.parametrize("message", ["git.exc.InvalidGitRepositoryError: /home/me/project", "Exception: using the CPU"])
def test_an_uncaught_exception_is_a_failure_however_mild_its_words(classifier, message):
    assert classifier.classify_text(job(steps(), traceback(message))).label != "none"


def test_a_compilers_detail_outweighs_its_header(classifier):
    raised = "triton.runtime.errors.PTXASError: PTXAS error: Internal Triton PTX codegen error"
    detail = "`ptxas` stderr:\nptxas fatal   : Value 'sm_103a' is not defined for option 'gpu-name'"

    assert classifier.classify_text(traceback(f"{raised}\n{detail}")).label == "env.unsupported_arch"


def test_a_bare_abort_is_a_native_crash(classifier):
    assert classifier.classify_text("srun: error: n1: task 0: Aborted (core dumped)").label == "process.native_crash"


@pytest.mark.parametrize("after", ["", child_failed(), "srun: error: node7: task 0: Exited with exit code 3"])
@pytest.mark.parametrize(
    "line", ["FATAL: curfew ledger seal 7 was withdrawn by the warden", "CRITICAL tally rota is out of step, stopping"]
)
def test_an_unfamiliar_fatal_line_is_an_unknown_fault(classifier, line, after):
    diagnosis = classifier.classify_text(job(steps(), line, after))

    assert (diagnosis.label, diagnosis.cause.line, bool(diagnosis.fingerprint)) == ("unknown", 11, True)


def test_unrelated_jobs_get_one_diagnosis_that_points_to_batch(classifier):
    logs = (Log(f"slurm-{number}.out", io.BytesIO(oom().encode())) for number in (811, 812))

    assert "2 separate jobs; `firstfault batch`" in classifier.classify_logs(logs).summary
