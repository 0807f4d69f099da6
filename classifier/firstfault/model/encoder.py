"""The careful tier: the fine-tuned sentence encoder, in int8 ONNX."""

from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from firstfault.background import meanwhile
from firstfault.model.lexical import Floats

_HEAD_TOKENS = 40
_TAIL_TOKENS = 16


def clip_tokens(ids: list[int]) -> list[int]:
    """A long message's start names the fault, and its end often holds the detail."""
    return ids if len(ids) <= _HEAD_TOKENS + _TAIL_TOKENS else ids[:_HEAD_TOKENS] + ids[-_TAIL_TOKENS:]


def session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Left to itself, onnxruntime pins threads to cores, which fails inside Slurm's cpusets.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


class Encoder:
    """Reads its files on first use, or when told to `load`."""

    def __init__(self, model: Path, tokenizer: Path) -> None:
        self._session = cache(lambda: session(model))
        self._tokenizer = cache(lambda: Tokenizer.from_file(str(tokenizer)))
        self.embed = lru_cache(maxsize=2048)(self._embed)

    def load(self) -> None:
        with meanwhile([self._session]):
            self._tokenizer()

    def _embed(self, masked: str) -> Floats:
        """A unit vector. Texts go one at a time: in a batch, int8 makes each answer depend on the others."""
        ids = np.array([clip_tokens(self._tokenizer().encode(masked).ids)], dtype=np.int64)
        vector: Floats = self._session().run(None, {"input_ids": ids})[0][0]
        return vector
