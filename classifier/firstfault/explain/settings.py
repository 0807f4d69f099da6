"""What the log shows to be switched on already, so that advice does not ask for it again."""

import re

_ON = r"['\"]?[ .]*[:= ] ?(?:true|enabled)\b"  # "=true", "': true", " enabled", " ....... true"
_NOT_OFF = r"(?!\W{1,4}(?:false|no|none|0)\b)"
_FRAME = r"\S*\.py \S+:"  # a path counts only in the traceback: a warning at import names it too

# Each is searched in the rows before the message, and in its traceback, in lower case.
_PATTERNS = {
    # "gradient_checkpointing=true", "activation checkpointing enabled", "torch/utils/checkpoint.py"
    "recomputing": (
        rf"gradient[ _]checkpointing{_ON}{_NOT_OFF}",
        rf"activation[ _]checkpointing{_ON}{_NOT_OFF}",
        r"incompatible with gradient checkpointing",
        rf"/utils/checkpoint{_FRAME}",
        rf"/activation_checkpointing/{_FRAME}",
    ),
    # "bf16=true", "using 16bit automatic mixed precision (amp)", "torch/amp/autocast_mode.py"
    "mixed_precision": (
        rf"f16{_ON}{_NOT_OFF}",
        rf"fp16{_ON}{_NOT_OFF}",
        r"using \w+ (?:native )?automatic mixed precision",
        rf"/autocast_mode{_FRAME}",
    ),
    # "peft/tuners/lora/layer.py"
    "adapters": (rf"/peft/{_FRAME}",),
    # "deepspeed/runtime/zero/stage3.py", "torch/distributed/fsdp/_runtime_utils.py"
    "sharded": (rf"/zero/(?:stage3|partition){_FRAME}", rf"/fsdp/{_FRAME}"),
    # "+ export pytorch_cuda_alloc_conf=expandable_segments:true", but not the hint "try setting pytorch_..."
    "expandable": (r"(?:^|\n|export )pytorch_(?:cuda_)?alloc_conf ?[=:] ?['\"]?expandable_segments:true",),
    # "enforce_eager=true", "disable_cuda_graph=true"
    "eager": (rf"enforce_eager{_ON}", rf"disable_cuda_graph{_ON}"),
    # "(triggered internally at ../torch/csrc/autograd/python_anomaly_mode.cpp:110.)"
    "anomaly_mode": (r"python_anomaly_mode", r"traceback of forward call", r"anomaly detection has been enabled"),
}
SLOTS = tuple(_PATTERNS)


def is_on(name: str, lower_case: str) -> bool:
    """Apart, most patterns start with a fixed word, which is far quicker to search for."""
    return any(re.search(pattern, lower_case) for pattern in _PATTERNS[name])
