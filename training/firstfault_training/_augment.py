"""Rewrites a message in the ways that real logs do, without changing what it means."""

import random
import re

from firstfault.taxonomy import FINISHED, HARMLESS, WRAPPER

_CLASS = re.compile(r"^(?:\w+\.)*\w*(?:Error|Exception): (?=\S+ \S+ \S+ \S+)")
_QUOTED = re.compile(r"(?<=')[a-z_]{3,}(?=')")
_RELAYS = (
    "RuntimeError: ",
    "Exception: ",
    "Error: ",
    "Training failed: ",
    "An error occurred: ",
    "Worker failed with error '",
)
# A dialect joins these to the line of detail below them, which alone says what failed.
_HEADERS = (
    "torch.distributed.DistBackendError: NCCL error in: /NCCLUtils.hpp:N, unhandled system error, NCCL version N ",
    "triton.runtime.errors.PTXASError: PTXAS error: Internal Triton PTX codegen error ",
    "torch._inductor.exc.InductorError: NoTritonConfigsError: No valid triton configs. ",
    "RuntimeError: Error building extension 'ops' ",
)
_NAMES = (
    "input_ids",
    "labels",
    "image",
    "encoder",
    "config",
    "result",
    "hidden",
    "weight",
    "state",
    "size",
    "logits",
    "text",
)


def augment(masked: str, label: str, chance: random.Random, *, generic: bool) -> str:
    """The class of a generic exception is what gives it its label, so it stays."""
    failure = label not in (HARMLESS, FINISHED, WRAPPER)
    draw = chance.random()
    if failure and not generic and draw < 0.15:
        masked = _CLASS.sub("", masked)
    elif failure and not generic and draw < 0.25:
        masked = chance.choice(_RELAYS) + _CLASS.sub("", masked)
    elif failure and draw < 0.3:
        masked = chance.choice(_RELAYS[2:]) + masked
    elif failure and draw < 0.36 and not _CLASS.match(masked):
        masked = chance.choice(_HEADERS) + masked
    if generic and chance.random() < 0.5:
        masked = _QUOTED.sub(lambda _: chance.choice(_NAMES), masked)
    words = masked.split()
    if len(words) > 16 and chance.random() < 0.25:
        words = words[: chance.randint(len(words) * 2 // 3, len(words))]
    if len(words) > 5 and chance.random() < 0.5:
        words = words[:1] + [word for word in words[1:] if chance.random() > 0.1]
    return " ".join(words)
