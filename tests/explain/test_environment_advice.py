"""Advice for faults outside the model: memory, the environment, files, settings and the scheduler."""

import pytest

LIB = "/venv/lib/python3.12/site-packages"
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
TIME_LIMIT = "slurmstepd: error: *** JOB 7 ON gpu-1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***"


def no_module(name):
    return f"ModuleNotFoundError: No module named '{name}'"


def no_file(path):
    return f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"


@pytest.mark.parametrize(
    ("label", "message", "frames", "first"),
    [
        ("memory.gpu_oom", OOM, [f"{LIB}/diffusers/pipelines/sdxl/pipeline.py:9 __call__"], "diffusion pipeline"),
        ("memory.gpu_oom", OOM, [f"{LIB}/torch_geometric/nn/conv/gat_conv.py:9 message"], "sample neighbours"),
        ("memory.gpu_oom", OOM, [f"{LIB}/deepspeed/runtime/zero/stage3.py:9 _setup_for_real_optimizer"], "offload it"),
        ("memory.gpu_oom", "RuntimeError: CUDA error: out of memory", ["/app/net.py:9 forward | y = x * x"], "lower the batch"),
        ("memory.gpu_oom", "RuntimeError: CUDA error: out of memory", ["/app/a.py:9 main | net.to(device)"], "another process"),
        ("memory.host_oom", "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes.", [f"{LIB}/torch/optim/adam.py:9 _init_group"], "optimizer's state"),
        ("env.missing_dependency", no_module("torch"), ["/app/train.py:1 <module> | import torch"], "wrong Python"),
        ("env.missing_dependency", no_module("basicsr"), ["/app/basicsr/train.py:1 <module> | from basicsr.data import x"], "checkout of basicsr"),
        ("env.missing_dependency", no_module("models.head"), ["/app/train.py:1 <module> | import models.net", "/app/models/net.py:2 <module> | from models.head import Head"], "add that file"),
        ("env.missing_dependency", no_module("jax.numpy") + "; 'jax' is not a package", [], "jax.py hides"),
        ("env.missing_dependency", "job.sh: line 9: --epochs: command not found", [], "end the line above"),
        ("env.missing_dependency", "job.sh: line 3: conda: command not found", [], "conda.sh"),
        ("env.version_mismatch", "ImportError: cannot import name 'AdamW' from 'transformers'", [], "torch.optim"),
        ("env.version_mismatch", "AttributeError: module 'collections' has no attribute 'Mapping'", [], "collections.abc"),
        ("env.version_mismatch", "KeyError: 'qwen2'", [f"{LIB}/transformers/models/auto/configuration_auto.py:9 __getitem__"], "-U transformers"),
        ("config.invalid_argument", "train.py: error: unrecognized arguments: True", [], "takes no value"),
        ("config.invalid_argument", "KeyError: 'SLURM_ARRAY_TASK_ID'", ["/usr/lib/python3.12/os.py:9 __getitem__"], "--array"),
        ("config.invalid_argument", "AssertionError: ring_buffers is only supported with paged mode.", [], "turn off or change ring_buffers"),
        ("storage.not_found", no_file("/path/to/data/train.json"), [], "placeholder"),
        ("storage.not_found", no_file("runs/a/b"), ["/app/train.py:9 main | os.mkdir(out)"], "only the last folder"),
        ("storage.not_found", no_file("data/a.csv"), [f"{LIB}/hydra/main.py:9 decorated_main"], "to_absolute_path"),
        ("comm.peer_lost", "EOFError: EOF when reading a line", ["/app/train.py:9 main | name = input('run?')"], "no keyboard"),
    ],
)  # fmt: skip
def test_the_message_and_the_traceback_choose_the_first_advice(explain, label, message, frames, first):
    assert first in explain(label, message, *frames).advice[0]


@pytest.mark.parametrize(
    ("label", "message", "earlier", "said"),
    [
        ("env.missing_dependency", no_module("einops"), "CondaError: Run 'conda init' before 'conda activate'", "another Python ran"),
        ("env.driver", "RuntimeError: No CUDA GPUs are available", "The NVIDIA driver on your system is too old", "too old"),
        ("storage.not_found", no_file("data/a.csv"), "job.sh: line 4: cd: /scratch/proj: No such file or directory", "/scratch/proj"),
        ("scheduler.time_limit", TIME_LIMIT, " 20%|##| 200/1000 [8:00:00<32:00:00, 144.00s/it]", "200/1000 with 32:00:00 to go"),
        ("gpu.device_assert", "RuntimeError: CUDA error: device-side assert triggered", "step 90 loss: nan", "already NaN"),
    ],
)  # fmt: skip
def test_an_earlier_row_chooses_the_first_advice(explain, label, message, earlier, said):
    assert said in explain(label, message, before=[earlier]).advice[0]
    assert said not in explain(label, message).advice[0]


@pytest.mark.parametrize(
    ("label", "message", "not_said"),
    [
        ("comm.port_in_use", "zmq.error.ZMQError: Address already in use (addr='tcp://0.0.0.0:20011')", "not one of this machine's"),
        ("comm.transport", "NCCL WARN Cuda failure 999 'unknown error'", "NVLS"),
        ("env.build_failure", "CalledProcessError: Command '['ninja', '-v']' returned non-zero exit status 1.", "Triton"),
        ("env.version_mismatch", "ValueError: pyarrow.lib.Table size changed, may indicate binary incompatibility.", "NumPy"),
        ("storage.not_found", "FileNotFoundError: Could not find any of ['tokenizer.model']", "config_path"),
        ("storage.permission", "PermissionError: [Errno 13] Permission denied: /opt/cache/kernels", "chmod +x"),
    ],
)  # fmt: skip
def test_a_message_that_only_resembles_a_problem_does_not_get_its_advice(explain, label, message, not_said):
    assert not_said not in " ".join(explain(label, message).advice)
