"""Advice heeds what else the log shows, and names no single cause that the log does not bear out."""

import pytest

LIB = "/venv/lib/python3.12/site-packages"
SHAPE, OOM, DATA, MISMATCH = "model.shape_mismatch", "memory.gpu_oom", "data.bad_input", "checkpoint.mismatch"
UNRESOLVED = "socket.gaierror: [Errno -3] Temporary failure in name resolution"
FFT = "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR"
STEP = f"{LIB}/deepspeed/runtime/engine.py:9 _take_model_step | self.optimizer.step()"


def own(source):
    return f"/app/net.py:40 forward | {source}"


def oom(asked=1.0, allocated=38.5, unused=0.5):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked} GiB. GPU 0 has a total capacity of 40.00 GiB"
        f" of which {39.5 - allocated - unused} GiB is free. Of the allocated memory {allocated} GiB is allocated by PyTorch,"
        f" and {unused} GiB is reserved by PyTorch but unallocated."
    )


def overwritten(tensor):
    return f"RuntimeError: one of the variables needed for gradient computation has been modified by an inplace operation: [{tensor} is at version 3; expected version 2 instead."


def anomaly(operation):
    return [
        f"UserWarning: Error detected in {operation}Backward0. Traceback of forward call that caused the error:",
        '  File "/app/train.py", line 12, in main',
        '  File "/app/blocks.py", line 77, in forward',
        f'  File "{LIB}/torch/nn/functional.py", line 9, in norm',
        " (Triggered internally at ../torch/csrc/autograd/python_anomaly_mode.cpp:114.)",
    ]


def xla_report(inputs, temporaries):
    return [
        "BufferAssignment stats:",
        f"    parameter allocation:   {inputs}",
        f"    preallocated temp allocation:   {temporaries}",
        "Peak buffers:",
        "    Shape: f32[50000,8192]",
        "    Entry Parameter Subshape: f32[16,50000]",
    ]


def differing(weight, saved, built):
    return f"size mismatch for {weight}: copying a param with shape torch.Size({saved}) from checkpoint, the shape in current model is torch.Size({built})."


VECTOR = overwritten("torch.cuda.FloatTensor [384]]")
XLA = "Out of memory while trying to allocate 1638400000 bytes."


@pytest.mark.parametrize(
    ("label", "message", "frames", "before", "said", "not_said"),
    [
        ("model.autograd", VECTOR, [], anomaly("NativeGroupNorm"), "before any step", "BatchNorm"),
        ("model.autograd", VECTOR, [], anomaly("NativeGroupNorm"), "used at blocks.py:77", "set_detect_anomaly"),
        ("model.autograd", VECTOR, [], anomaly("CudnnBatchNorm"), "broadcast_buffers", "no history"),
        ("model.autograd", VECTOR, [], [], "If the model has BatchNorm", "probably"),
        ("model.autograd", overwritten("torch.LongTensor [1, 64]]"), [], [], "position_ids", "optimizer"),
        ("model.autograd", overwritten("torch.FloatTensor [2, 9, 8]], which is output 0 of torch::autograd::CopySlices,"), [], anomaly("Mul"), "after it was used at blocks.py:77", "optimizer"),
        ("model.numerics", "Loss is nan, stopping training", [], anomaly("Mul"), "learning rate", "set_detect_anomaly"),
        (OOM, oom(), [own("engine.step()"), STEP, f"{LIB}/torch/_utils.py:9 flatten"], [], "stage 2 or 3", "Lower the per-device"),
        (OOM, oom(), [STEP, f"{LIB}/deepspeed/runtime/zero/stage_1_and_2.py:9 step"], [], "though it is sharded", "stage 2"),
        (OOM, oom(), [f"{LIB}/bitsandbytes/optim/optimizer.py:9 init_state"], [], "paged", "fused=True"),
        (OOM, oom(), [own("y = f(x)")], ["activation_checkpointing: True"], "on already", "Turn on"),
        (OOM, oom(), [own("y = f(x)")], ["gradient checkpointing enabled: False"], "Turn on", "on already"),
        (OOM, oom(), [own("y = f(x)")], ["Namespace(bf16=True, lr=0.1)"], "Turn on", "mixed precision"),
        (OOM, oom(), [f"{LIB}/torch/distributed/fsdp/api.py:9 forward"], [], "sharded already", "FSDP"),
        (OOM, oom(), [own("y = F.scaled_dot_product_attention(q, k, v)")], [], "fused kernels", "or use FlashAttention"),
        (OOM, oom(8.0, 30.0, 5.0), [own("y = torch.fft.rfft2(x)")], [], "lower its resolution", "Enough memory"),
        (OOM, oom(8.0, 30.0, 5.0), [own("y = f(x)")], [], "only just fit", "Enough memory"),
        (OOM, oom(2.0, 33.0, 6.0), [], ["+ export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"], "batch size", "expandable"),
        (OOM, oom(2.0, 33.0, 6.0), [], ["try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"], "expandable", "only just"),
        (OOM, oom(), [f"{LIB}/vllm/worker.py:9 step"], ["config: enforce_eager=True"], "--max-num-seqs", "--enforce-eager"),
        (OOM, XLA, [], xla_report("11.20GiB", "900.0MiB"), "largest buffer is [50000,8192]", "Lower the batch"),
        (OOM, XLA, [], xla_report("900.0MiB", "11.20GiB"), "Lower the batch", "helps little"),
        ("gpu.library_error", FFT, [], [], "no room", "4090"),
        ("gpu.library_error", FFT, [], ["GPU 0: NVIDIA GeForce RTX 4080"], "CUDA 11.8", "tiny FFT"),
        ("gpu.library_error", FFT, [], ["RuntimeError: Caught RuntimeError in replica 2 on device 2."], "try one GPU", "4090"),
        (SHAPE, "RuntimeError: Padding length should be less than or equal to two times the input dimension but got padding length 6 and input of dimension 2", [], [], "only two for each", "reflect"),
        (SHAPE, "RuntimeError: Expected size for first two dimensions of batch2 tensor to be: [64, 1] but got: [64, 5].", [own("y = w.unsqueeze(1) @ v")], [], "one too many", "transpose(-2, -1)"),
        (SHAPE, "RuntimeError: The size of tensor a (5) must match the size of tensor b (8) at non-singleton dimension 0", [own("y = w[:, None] * v")], [], "one too many", "drop_last"),
        (SHAPE, "RuntimeError: shape '[10, 4, 32]' is invalid for input of size 128", [own("q = tokens[0].view(n, heads, width)")], [], "`x[:, 0]`", "stride"),
        (SHAPE, "RuntimeError: input must have 3 dimensions, got 2", [own("y, _ = self.gru(x)")], [], "not a pooled", "extra one"),
        (SHAPE, "RuntimeError: einsum(): the number of subscripts in the equation (3) does not match the number of dimensions (5) for operand 1 and no ellipsis was given", ["/app/net.py:9 run | y = layer(x, pad_mask)", own("y = einsum(s, a, b)")], [], "Give the mask", "too few"),
        (SHAPE, "ValueError: An `initial_state` was passed that is not compatible with `cell.state_size`. Received `state_spec`=[InputSpec(shape=(None, 64), ndim=2)]; however `cell.state_size` is [128]", [], [], "build it with 64 units", "message asks"),
        (SHAPE, "ValueError: in user code:\nlast, outputs, states = K.rnn(step, x, [h])", [], [], "step function returns", "message asks"),
        (SHAPE, "ValueError: Dimension incompatibility 32 != None. Layer shapes: (None, 7, 32), (2, None, 32)", [], [], "in front of the batch", "message asks"),
        (SHAPE, "ValueError: Bad inputs to the block: (None, 7, 32) and (None, 7, 48)", [], [], "differ in dimension 2", "message asks"),
        (SHAPE, "ValueError: Input dimension mismatch in the first input", [], [], "shape that the message asks for", "interpolate"),
        ("model.autograd", "RuntimeError: ok() INTERNAL ASSERT FAILED, please report a bug to PyTorch.", [], [], "set_detect_anomaly", "frozen"),
        (OOM, oom(), [own("y = f(x)")], [f"{LIB}/torch/utils/checkpoint.py:9: FutureWarning: old name"], "Turn on", "on already"),
        (DATA, "AssertionError: The test set needs 500 videos, but found 0.", [], [], "Nothing was found", "filter out"),
        (DATA, "AssertionError: The test set needs 500 videos, but found 420.", [], [], "incomplete", "Nothing was found"),
        (DATA, "ValueError: The model did not return a loss from the inputs, only the following keys: last_hidden_state. For reference, the inputs it received are input_ids,labels.", [], [], "task head", "has no `labels`"),
        (DATA, "zipfile.BadZipFile: Bad CRC-32 for file 'x.npy'", [f"{LIB}/torch/utils/data/_utils/fetch.py:9 fetch"], [], "open it in each worker", "filter out"),
        (MISMATCH, "ValueError: GRU(reset_after=True) is not compatible with GRU(reset_after=False)", [], [], "as GRU(reset_after=True)", "output folder"),
        (MISMATCH, differing("embed_tokens.weight", [900, 64], [900, 96]), [], [], "sizes that it was trained with", "vocabulary"),
        (MISMATCH, differing("pos_embed", [1, 50, 64], [1, 50, 96]), [], [], "another width", "interpolate"),
        ("code.exception", "KeyError: 'scores'", [f"{LIB}/transformers/pipelines/base.py:9 run"], [], "has no 'scores'", "Trainer"),
        ("comm.peer_lost", "Worker proc VllmWorker-3 died unexpectedly, shutting down executor.", [], [], "VllmWorker-3 ended", "EngineCore"),
        ("config.invalid_argument", "ValueError: Not enough resources are free to start a worker", [], [], "lower what each asks for", "message names"),
        ("scheduler.launch_failure", "FAILED to setup user-requested mounts.", [], ["shifter_realpath: failed to lstat /var/udiMount/lustre"], "/lustre itself", "mkdir"),
        ("scheduler.launch_failure", "FAILED to setup user-requested mounts.", [], ["shifter_realpath: failed to lstat /var/udiMount/lustre/me/out"], "mkdir", "itself"),
    ],
)  # fmt: skip
def test_the_advice_fits_the_evidence(explain, label, message, frames, before, said, not_said):
    advice = " ".join(explain(label, message, *frames, before=before).advice)

    assert said in advice and not_said not in advice


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ("step 40 loss 1.2", "investigate"),
        ("Downloading data files: 100%|##| 2/2 [00:00<00:00, 9000.00it/s]", "investigate"),
        ("model.safetensors:   0%|  | 0.00/5.00G [00:00<?, ?B/s]", "investigate"),
        ('HTTP Request: GET http://localhost:8000/health "HTTP/1.1 200 OK"', "investigate"),
        ("wandb: W&B syncing is set to `offline` in this directory.", "investigate"),
        ("model.safetensors: 100%|##| 5.00G/5.00G [00:50<00:00, 100MB/s]", "retry"),
        ('HTTP Request: GET https://hub.example/a "HTTP/1.1 200 OK"', "retry"),
        ("wandb: Syncing run quiet-lake-3", "retry"),
    ],
)
def test_a_failed_name_lookup_is_retried_only_if_the_network_worked_before(explain, earlier, action):
    assert explain("remote.unreachable", UNRESOLVED, before=[earlier]).action == action


def test_a_timeout_that_a_failed_name_lookup_caused_is_not_retried(explain):
    message = "requests.exceptions.ConnectTimeout: Connection to hub.example timed out."

    assert explain("remote.unreachable", message, chain=[UNRESOLVED]).action == "investigate"
