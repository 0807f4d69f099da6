import pytest

from firstfault.taxonomy import Label

LIB = "/venv/lib/python3.12/site-packages"
FORWARD = "/app/model.py:64 forward | x = self.mlp(x)"


def oom(asked, free, holders, allocated, unused="12.00 MiB"):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked}. GPU 0 has a total capacity of 79.15 GiB of which {free} is free. "
        f"{holders} memory in use. Of the allocated memory {allocated} is allocated by PyTorch, and {unused} is reserved by PyTorch but unallocated. "
        "If reserved but unallocated memory is large try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation."
    )


FULL = oom("512.00 MiB", "9.25 MiB", "Including non-PyTorch memory, this process has 79.10 GiB", "78.00 GiB")


def test_an_ordinary_exception_is_quoted_with_its_own_frame(explain):
    found = explain(
        "code.exception",
        "KeyError: 'input_ids'",
        "/app/data.py:31 collate",
        f"{LIB}/datasets/formatting.py:9 __getitem__",
    )

    assert found.summary == "The job failed in collate, data.py:31: KeyError: 'input_ids'."
    assert "'input_ids'" in found.advice[0]


def test_a_message_never_seen_keeps_its_facts_and_is_not_taken_for_a_known_problem(explain):
    message = "mesh.TilingError: quadtree depth 9 outgrew 'atlas_size' 4096. Please see the manual for more."
    found = explain("model.shape_mismatch", message, FORWARD, rank=3, other_ranks=7)

    assert found.summary == (
        "Rank 3 and 7 more hit tensor shapes that do not fit at model.py:64: TilingError: quadtree depth 9 outgrew 'atlas_size' 4096."
    )
    assert found.problem == "any-shapes" and "model.py:64" in found.advice[0]


def test_an_exception_with_no_message_is_told_by_its_source(explain):
    found = explain("code.exception", "AssertionError", "/app/train.py:7 <module> | assert steps % 8 == 0")

    assert found.summary == "The job failed at train.py:7: AssertionError from assert steps % 8 == 0."


def test_a_long_message_keeps_its_start_and_its_end(explain):
    summary = explain("code.exception", f"ValueError: wanted {'one of many things, ' * 80}but got 17").summary

    assert len(summary) < 320 and "ValueError: wanted" in summary and summary.endswith("but got 17.")


def test_quoted_text_is_not_made_plural(explain):
    summary = explain("code.exception", "ValueError: lost its way", rank=0, other_ranks=1).summary

    assert summary == "Rank 0 and 1 more failed: ValueError: lost its way."


def test_memory_held_by_another_process_is_not_blamed_on_the_batch(explain):
    holders = "Process 81234 has 77.90 GiB memory in use. Including non-PyTorch memory, this process has 1.21 GiB"
    found = explain("memory.gpu_oom", oom("512.00 MiB", "9.25 MiB", holders, "780.00 MiB"), FORWARD, rank=3)

    assert found.summary == (
        "Rank 3 ran out of GPU memory at model.py:64: it asked for 512.00 MiB, but process 81234 holds 77.90 GiB of the GPU's 79.15 GiB; "
        "this process holds 1.21 GiB."
    )
    assert "nvidia-smi" in found.advice[0]


@pytest.mark.parametrize(
    ("message", "frame", "advised"),
    [
        (oom("512.00 MiB", "9.25 MiB", "Process 71035 has 79.10 GiB", "78.00 GiB"), FORWARD, "batch size"),
        (oom("2.00 GiB", "9.25 MiB", "Process 71035 has 79.10 GiB", "60.00 GiB", "18.00 GiB"), FORWARD, "expandable_segments"),
        (oom("900.00 GiB", "70.00 GiB", "Process 71035 has 9.10 GiB", "8.00 GiB"), FORWARD, "broadcast"),
        ("RuntimeError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 11.93 GiB total capacity; 398.46 MiB already allocated; 17.81 MiB free; 432.00 MiB reserved in total by PyTorch)", FORWARD, "nvidia-smi"),
        (FULL, f"{LIB}/torch/nn/modules/module.py:900 _apply", "smaller batch will not help"),
        (FULL, f"{LIB}/torch/optim/adam.py:150 _init_group", "optimizer"),
        (FULL, f"{LIB}/transformers/generation/utils.py:2000 generate", "KV cache"),
        (FULL, f"{LIB}/vllm/v1/worker/gpu_model_runner.py:90 execute_model", "--gpu-memory-utilization"),
    ],
)  # fmt: skip
def test_gpu_memory_advice_follows_the_sums_and_the_traceback(explain, message, frame, advised):
    assert advised in explain("memory.gpu_oom", message, frame).advice[0]


@pytest.mark.parametrize(
    ("module", "advised", "not_advised"),
    [
        ("cv2", "pip install opencv-python-headless", "PYTHONPATH"),
        ("src.trainer", "PYTHONPATH", "pip install src"),
        ("datasets.cityscapes", "hides your own folder", "pip install datasets"),
        ("vision", "PYTHONPATH=/home/me/project", "pip install vision"),
        ("qzx_private", "your own code", "pip install qzx"),
        ("distutils", "Python 3.12", "pip install distutils"),
        ("selective_scan_cuda", "compiled extension", "pip install selective"),
    ],
)
def test_a_missing_module_is_a_package_or_the_users_own_code(explain, module, advised, not_advised):
    importer = "/home/me/project/vision/train.py:4 <module>"
    found = explain("env.missing_dependency", f"ModuleNotFoundError: No module named '{module}'", importer)

    assert module in found.summary and "train.py:4" in found.summary
    assert advised in found.advice[0] and not_advised not in " ".join(found.advice)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("storage.io_error", "OSError: [Errno 18] Invalid cross-device link: '/tmp/x' -> '/out/x'"),
        ("storage.io_error", "OSError: [Errno 27] File too large"),
        ("storage.io_error", "OSError: [Errno 38] Function not implemented: '/gcs/lock'"),
        ("storage.io_error", "OSError: [Errno 40] Too many levels of symbolic links: 'latest'"),
        ("storage.io_error", "OSError: [Errno 95] Operation not supported: '/mnt/blob/a'"),
        ("storage.io_error", "OSError: [Errno 31] Too many links"),
        ("storage.io_error", "OSError: [Errno 22] Invalid argument"),
        ("storage.io_error", "RuntimeError: [enforce fail at inline_container.cc:672] . unexpected pos 3840 vs 3734"),
        ("remote.unreachable", "requests.exceptions.SSLError: HTTPSConnectionPool(host='pypi.example', port=443): Max retries exceeded with url: /a (Caused by SSLError(SSLCertVerificationError(1, '[SSL: CERTIFICATE_VERIFY_FAILED] certificate has expired')))"),
        ("remote.unreachable", "ConnectionError: Couldn't reach 'c4' on the Hub (OfflineModeIsEnabled)"),
        ("remote.unreachable", "requests.exceptions.HTTPError: 409 Client Error: Conflict for url: https://hub.example/step-500"),
        ("remote.unreachable", "httpx.HTTPStatusError: Client error '413 Request Entity Too Large' for url 'https://hub.example/503'"),
        ("remote.unreachable", "requests.exceptions.HTTPError: 404 Client Error: Not Found for url: https://hub.example/checkpoint-429"),
        ("remote.unreachable", "requests.exceptions.HTTPError: 501 Server Error: Not Implemented for url: https://hub.example/a"),
        ("remote.unreachable", "openai.RateLimitError: Error code: 429 - You exceeded your current quota (insufficient_quota)"),
        ("remote.unreachable", "urllib.error.URLError: <urlopen error [Errno -2] Name or service not known>"),
        ("scheduler.preempted", "Warning Evicted pod/llama-1 Pod ephemeral local storage usage exceeds the total limit of containers 50Gi."),
        ("scheduler.preempted", "Evicted: The node was low on resource: memory. Container main was using 90Gi, which exceeds its request of 8Gi."),
    ],
)  # fmt: skip
def test_no_retry_for_what_a_retry_does_not_mend(explain, label, message):
    assert explain(label, message).action in ("fix", "investigate")


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("storage.io_error", "OSError: [Errno 5] Input/output error: '/lustre/shard-0042.tar'"),
        ("storage.io_error", "OSError: [Errno 116] Stale file handle"),
        ("remote.unreachable", "requests.exceptions.HTTPError: 503 Server Error: Service Unavailable for url: https://hub.example/a"),
        ("remote.unreachable", "httpx.HTTPStatusError: Client error '429 Too Many Requests' for url 'https://hub.example/a'"),
        ("remote.unreachable", "urllib3.exceptions.ReadTimeoutError: HTTPSConnectionPool(host='cdn.example', port=443): Read timed out."),
        ("remote.unreachable", "httpx.WriteTimeout: The write operation timed out"),
        ("remote.unreachable", "urllib.error.URLError: <urlopen error [Errno 110] Connection timed out>"),
        ("remote.unreachable", "botocore.exceptions.ConnectTimeoutError: Connect timeout on endpoint URL: \"https://shards.s3.example/a\""),
        ("remote.unreachable", "urllib.error.URLError: <urlopen error [Errno 104] Connection reset by peer>"),
        ("scheduler.preempted", "slurmstepd: error: *** STEP 77.0 ON gpu-7 CANCELLED AT 2026-01-01T00:00:00 DUE TO PREEMPTION ***"),
    ],
)  # fmt: skip
def test_a_retry_for_what_passes_if_the_label_is_sure(explain, label, message):
    assert explain(label, message).action == "retry"
    assert explain(label, message, confidence=0.6).action == "investigate"


def test_offline_mode_earlier_in_the_chain_rules_out_a_retry(explain):
    message = "OSError: We couldn't connect to 'https://huggingface.co' to load the files, and couldn't find them in the cached files."
    found = explain(
        "remote.unreachable", message, chain=["LocalEntryNotFoundError: outgoing traffic has been disabled."]
    )

    assert found.action == "fix" and "Offline mode is on" in found.advice[0]


@pytest.mark.parametrize(
    ("label", "message", "not_advised"),
    [
        ("process.cancelled", "KeyboardInterrupt", "sacct"),
        ("env.unsupported_arch", "RuntimeError: FlashAttention only supports Ampere GPUs or newer.", "ebuild"),
        ("storage.permission", "OSError: [Errno 30] Read-only file system: '/opt/cache'", "namei"),
    ],
)
def test_advice_does_not_contradict_the_message(explain, label, message, not_advised):
    found = explain(label, message)

    assert found.problem and not_advised not in " ".join(found.advice)


def test_a_kernels_assertion_before_the_traceback_chooses_the_advice(explain):
    before = ["Loss.cu:250: block: [0,0,0], thread: [3,0,0] Assertion `t >= 0 && t < n_classes` failed."]
    found = explain("gpu.device_assert", "RuntimeError: CUDA error: device-side assert triggered", before=before)

    assert found.advice[0].startswith("A label is outside")


def test_a_path_stays_one_word_in_a_command(explain):
    found = explain(
        "storage.not_found", "FileNotFoundError: [Errno 2] No such file or directory: '/a b; `id` $(id)/x.json'"
    )

    assert """`ls '/a b; '"'"'id'"'"' $(id)'`""" in found.advice[-1]
    assert all(line.count("`") % 2 == 0 for line in found.advice)


def test_a_taught_or_own_label_keeps_its_advice_and_action(explain):
    label = Label("Our mount went away.", "lost its mount", "retry", ["Call the storage team."])

    for found in (
        explain("storage.io_error", "OSError: [Errno 95] Operation not supported", label=label, taught=True),
        explain("site.mount", "OSError: [Errno 95] Operation not supported", label=label),
    ):
        assert (found.action, found.advice) == ("retry", label.advice)


def test_an_exit_status_alone_is_named(explain):
    assert explain("process.killed", "", exit_status=137).summary == "The job was killed by SIGKILL (exit status 137)."


def test_a_timeout_that_the_job_survived_is_no_reason_to_retry(explain):
    before = ["WARNING: read timed out, trying again", "OSError: [Errno 5] Input/output error"]

    assert explain("storage.io_error", "OSError: [Errno 22] Invalid argument", before=before).action != "retry"


def test_a_modules_missing_attribute_is_not_blamed_on_torch(explain):
    getattr_frame = f"{LIB}/torch/nn/modules/module.py:1900 __getattr__"
    found = explain("code.exception", "AttributeError: 'Actor' object has no attribute 'head'", FORWARD, getattr_frame)

    assert found.advice[0].startswith("Actor has no head when model.py:64 reads it")


def test_another_writers_rows_after_the_message_are_not_quoted(explain):
    found = explain("code.exception", "KeyError: 'labels'\nMap: 99%| 39000/39531 [00:07<00:00]")

    assert found.summary == "The job failed: KeyError: 'labels'."


def test_the_row_that_a_colon_announces_is_quoted(explain):
    message = 'RuntimeError: Error(s) in loading state_dict for Net:\n\tMissing key(s) in state_dict: "head.bias".'

    assert "head.bias" in explain("checkpoint.mismatch", message).summary


@pytest.mark.parametrize("code", [-6, 134])
def test_an_exit_code_is_named_as_its_signal(explain, code):
    message = f"failed (exitcode: {code}) local_rank: 0 (pid: 7) of binary: /usr/bin/python"

    assert "with SIGABRT" in explain("process.native_crash", message).summary


def test_an_interface_that_does_not_exist_is_a_setting_to_fix(explain):
    assert explain("comm.transport", "NCCL WARN Bootstrap : no socket interface found").action == "fix"
