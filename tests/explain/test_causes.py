"""One message can have many causes. The traceback, the source line and the sizes choose among them."""

import pytest

LIB = "/venv/lib/python3.12/site-packages"
SHAPE = "model.shape_mismatch"


def broadcast(a, b, dimension=1):
    return f"RuntimeError: The size of tensor a ({a}) must match the size of tensor b ({b}) at non-singleton dimension {dimension}"


def own(source):
    return f"/app/model.py:64 forward | {source}"


def channels(shape, given):
    return f"RuntimeError: Given groups=1, weight of size [16, 3, 3, 3], expected input[{shape}] to have 3 channels, but got {given} channels instead"


@pytest.mark.parametrize(
    ("label", "message", "frames", "said", "not_said"),
    [
        (SHAPE, broadcast(0, 2), [own("y = a[:n] - b")], "is empty", "stride"),
        (SHAPE, broadcast(65, 64), [own("y = up + skip")], "cut both to 64", "times"),
        (SHAPE, broadcast(256, 64), [own("y = a + b")], "256 is 4 times 64", "slightly"),
        (
            SHAPE,
            broadcast(500, 192),
            ["/app/loss.py:9 arc_loss | phi = cosine * margin"],
            "cosine has 500 in dimension 1 and margin has 192",
            "prediction",
        ),
        (
            SHAPE,
            broadcast(10, 7),
            [own("mse = F.mse_loss(y, t)"), f"{LIB}/torch/nn/functional.py:9 mse_loss"],
            "last layer",
            "operands",
        ),
        (
            SHAPE,
            broadcast(84, 3, 0),
            [own("slow_param.data.copy_(tau * param.data + slow_param.data)")],
            "both networks",
            "last, smaller",
        ),
        (SHAPE, broadcast(900, 800, 0), [f"{LIB}/monai/transforms/utils.py:9 to_indices"], "data transform", "batch"),
        (
            SHAPE,
            "ValueError: axes don't match array",
            [f"{LIB}/keras/saving.py:9 load_weights_from_hdf5_group"],
            "another architecture",
            "reshape",
        ),
        (
            SHAPE,
            "RuntimeError: Storage size calculation overflowed with sizes=[4611686018427387904, 8]",
            [],
            "No real tensor",
            "reshape",
        ),
        (
            SHAPE,
            "RuntimeError: expand(torch.FloatTensor{[512]}, size=[]): the number of sizes provided (0) must be greater or equal to the number of dimensions in the tensor (1)",
            [own("best[i] = centre")],
            "holds one number",
            "unsqueeze",
        ),
        (
            SHAPE,
            "RuntimeError: chunk expects at least a 1-dimensional tensor",
            [f"{LIB}/torch/nn/parallel/data_parallel.py:9 scatter"],
            "num_items_in_batch",
            "squeeze",
        ),
        (
            SHAPE,
            "ValueError: Expected input batch_size (30) to match target batch_size (64).",
            [],
            "different batches",
            "factor",
        ),
        (
            SHAPE,
            "ValueError: Expected input batch_size (256) to match target batch_size (64).",
            [],
            "factor of 4",
            "different batches",
        ),
        (
            SHAPE,
            "RuntimeError: mat1 and mat2 shapes cannot be multiplied (1x5120 and 4096x4096)",
            [f"{LIB}/vllm/layers/linear.py:9 apply"],
            "serving engine",
            "in_features",
        ),
        (SHAPE, broadcast(64, 32), [f"{LIB}/vllm/layers/linear.py:9 weight_loader"], "in the checkpoint", "Keras"),
        (
            SHAPE,
            "RuntimeError: shape '[-1, 400]' is invalid for input of size 1024",
            [own("x = x.view(-1, 16 * 5 * 5)")],
            "flatten(1)",
            "frame count",
        ),
        (
            "storage.io_error",
            "RuntimeError: File /runs/Net(1).pth cannot be opened.",
            [f"{LIB}/torch/serialization.py:9 save"],
            "name is valid",
            "NFS",
        ),
        (SHAPE, channels("8, 32, 32, 3", 32), [], "permute", "unsqueeze"),
        (SHAPE, channels("8, 4, 32, 32", 4), [], "in_channels=4", "permute"),
        (
            SHAPE,
            "AssertionError",
            [own("assert x.shape[2] == self.resolution")],
            "x.shape[2] == self.resolution",
            "last, smaller",
        ),
        (
            "comm.port_in_use",
            "OSError: [Errno 98] Address already in use",
            [f"{LIB}/vllm/entrypoints/openai/api_server.py:9 create_server_socket"],
            "`--port`",
            "master_port",
        ),
        (
            "memory.gpu_oom",
            "RuntimeError: CUDA out of memory. Tried to allocate 100.00 MiB.",
            [f"{LIB}/accelerate/accelerator.py:9 prepare_model"],
            "weights",
            "accumulation",
        ),
        (
            "model.device_mismatch",
            "TypeError: expected CPU (got CUDA)",
            [own("y = torch.Tensor(x)")],
            "make CPU tensors",
            "every input",
        ),
        (
            "model.device_mismatch",
            "RuntimeError: module must have its parameters and buffers on device cuda:0 (device_ids[0]) but found one of them on device: cuda:3",
            [
                f"{LIB}/torch/nn/parallel/distributed.py:9 forward",
                f"{LIB}/torch/nn/parallel/data_parallel.py:9 forward",
            ],
            "remove the DataParallel",
            "device_ids[0]",
        ),
        (
            "model.numerics",
            "RuntimeError: Function 'MmBackward0' returned nan values in its 0th output.",
            [own("scaler.scale(loss).backward()")],
            "anomaly detection",
            "sqrt",
        ),
        (
            "data.bad_input",
            "ValueError: Could not make a flat list of images from ['a.png']",
            [],
            "file names",
            "Print",
        ),
        (
            "env.version_mismatch",
            "ImportError: cannot import name 'Self' from 'typing_extensions' (/opt/tools/typing_extensions.py)",
            [f"{LIB}/torch/__init__.py:9 <module> | from typing_extensions import Self"],
            "too old",
            "spelling",
        ),
    ],
)
def test_the_traceback_and_the_sizes_choose_the_advice(explain, label, message, frames, said, not_said):
    advice = " ".join(explain(label, message, *frames).advice)

    assert said in advice and not_said not in advice


@pytest.mark.parametrize(
    ("label", "message", "before", "said"),
    [
        (
            "env.missing_dependency",
            "ModuleNotFoundError: No module named 'torch'",
            "job.sh: line 3: env/setup.sh: No such file or directory",
            "env/setup.sh",
        ),
        (
            "config.invalid_argument",
            "ValueError: Default process group has not been initialized, please make sure to call init_process_group.",
            "Not using distributed mode",
            "went on without it",
        ),
        (
            "comm.collective_timeout",
            "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=600000) ran for 600053 milliseconds before timing out.",
            "Generating train split: 907 examples [15:53, 13.40 examples/s]",
            "preparing data",
        ),
    ],
)
def test_the_lines_before_the_message_choose_the_advice(explain, label, message, before, said):
    assert said in explain(label, message, before=[before]).advice[0]
    assert said not in explain(label, message).advice[0]
