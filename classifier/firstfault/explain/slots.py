"""The named values that a problem's lines quote and test. Each is worked out when it is first asked for."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from firstfault.dialects.base import SIGNAL_NAMES, SIGNALS, exit_code
from firstfault.explain import calls, gpu_memory, modules, settings, sizes, source
from firstfault.explain.failure import Failure
from firstfault.explain.gist import gist, own_rows, remedy
from firstfault.explain.texts import Texts, search_in
from firstfault.frames import library_of

_LONGEST_VALUE = 300
_MOST_READ = 12_000

Search = Callable[[str, str], str | None]

# What the job was doing. Each is searched in the traceback, written as a "file function: source" row for each frame.
SITUATIONS = {
    # "transformers/modeling_utils.py from_pretrained:", "torch/nn/modules/module.py _apply:"
    "loading": r" (?:from_pretrained|_apply|_?load_state_dict\w*|load_model|load_weights|create_weights|load_checkpoint"
    r"|restore_location|default_restore_location|load_file|reset_parameters|prepare_model|from_config"
    r"|\w*get_(?:initial_)?parameters|get_peft_model|prepare_model_for_kbit_training|flat_param_to):",
    # "keras/engine/saving.py load_weights_from_hdf5_group:"
    "restoring": r" _?(?:load_(?:weights|state_dict|from_state_dict|checkpoint|pretrained)\w*|set_weights"
    r"|\w*weight_loader):",
    # "monai/transforms/compose.py __call__:"
    "transforming": r"(?:monai|torchvision|torchaudio|torchio)/transforms/|/albumentations/",
    # "deepspeed/runtime/sequence_parallel/ulysses_sp.py forward:"
    "sequence_parallel": r"ulysses|sequence_parallel|context_parallel",
    # "torch/nn/parallel/distributed.py forward:"
    "ddp": r"/parallel/distributed\.py",
    # "torch/optim/adam.py _init_group:", "deepspeed/runtime/zero/stage3.py _setup_for_real_optimizer:"
    "optimizer": r"/optim/\w+\.py _(?:init_group|(?:multi|single)_tensor|fused)|exp_avg"
    r"|(?:/fused_adam|/adamw?|optim/\w+|_optimizer)\.py step:.*\Z"
    r"|/bitsandbytes/optim/\w+\.py (?:init_state|update_step):"
    r"| (?:initialize_optimizer_states|_setup_for_real_optimizer|_configure_zero_optimizer|_take_model_step):",
    # "torch/autograd/__init__.py backward:"
    "backward": r" (?:backward|_engine_run_backward):",
    # "transformers/trainer.py evaluation_loop:", "train.py validate:"
    "evaluating": r" _?(?:eval|evaluat|valid|val_|test|predict|infer)\w*(?<!eval_frame)(?<!validate_args):",
    # "transformers/trainer_pt_utils.py nested_concat:"
    "keeping_logits": r" (?:nested_concat|torch_pad_and_concatenate):",
    # "transformers/generation/utils.py generate:"
    "generating": r"/generation/utils\.py ",
    # "modeling_llama.py eager_attention_forward: attn_weights = torch.matmul(query, key)"
    "attention": r"(?:attn_weights|attention_scores|attn_scores|softmax\(|scaled_dot_product|\battn = |baddbmm).*\Z",
    # "torch/nn/functional.py cross_entropy:", "modeling_llama.py forward: logits = logits.float()"
    "loss": r"(?:cross_entropy|log_softmax|nll_loss|\blogits\b|lm_head).*\Z",
    # "torch/utils/data/_utils/fetch.py fetch:"
    "dataloader": r"/utils/data/",
    # "torch/nn/parallel/data_parallel.py forward:"
    "data_parallel": r"/parallel/(?:data_parallel|parallel_apply)\.py",
    # "torch/serialization.py find_class:"
    "unpickling": r" find_class:|(?:pickle|unpickler|joblib)\.loads?\(",
    # "torch/serialization.py save:", "transformers/trainer.py _save_checkpoint:"
    "saving": r" _?(?:save|dump)\w*:",
    # "train.py main: with open(path, 'w') as file:", "train.py main: os.mkdir(out)"
    "writing": r" _?(?:save|dump|to_csv|to_json|mkdir|print_figure)\w*:|mkdir\("
    r"|open\(.*['\"][wax]b?\+?['\"]|FileHandler",
    # "/usr/lib/python3.12/subprocess.py _execute_child:"
    "running_command": r"subprocess\.py _execute_child:",
    # "torch/nn/modules/loss.py forward:", "focal.py forward: pt = target * (1.0 - pred)"
    "criterion": r"/modules/loss\.py|/functional\.py \w+_loss:"
    r"|: (?=.*\b(?:targets?|labels?|y_true)\b)(?=.*(?:pred|output|logit)).*\Z",
    # "modeling_llama.py apply_rotary_pos_emb:", "vit.py forward: x = x + self.pos_embed"
    "positions": r"(?:rotary|pos_emb|position_emb|positional|self\.pe\b).*\Z",
}
LIBRARIES = ("vllm", "sglang", "deepspeed", "transformers", "wandb")
# "signal 11", "exitcode: -11", "return code = -9", "exit code 137", "SIGSEGV"
_SIGNAL = (
    rf"\b({'|'.join(SIGNALS)})\b|(?i:signal:? \(?|code\W{{1,4}}-)(\d{{1,2}})\b"
    r"|(?i:code|status)\W{1,4}(1[2-5]\d)\b"
)


class Slots:
    """A slot is None where it is unknown. A problem's own patterns come before the slots that all problems have."""

    def __init__(self, failure: Failure, texts: Texts | None = None) -> None:
        self._failure = failure
        self._texts = texts or Texts(failure)
        self._patterns: Sequence[tuple[Sequence[str], Search]] = ()
        self._values: dict[str, str | None] = {}

    @property
    def message(self) -> str:
        return self._texts.message

    def with_patterns(
        self, in_message: Sequence[str], nearby: Sequence[str], earlier: Sequence[str], in_trace: Sequence[str]
    ) -> "Slots":
        texts = self._texts
        slots = Slots(self._failure, texts)
        slots._patterns = (
            (in_message, lambda pattern, name: search_in(pattern, name, texts.message)),
            (nearby, lambda pattern, name: search_in(pattern, name, texts.nearby)),
            (earlier, texts.last_earlier),
            (in_trace, texts.in_trace),
        )
        return slots

    def get(self, name: str) -> str | None:
        if name not in self._values:
            self._values[name] = self._find(name)
        return self._values[name]

    def _find(self, name: str) -> str | None:
        group = f"(?P<{name}>"
        own = [(pattern, search) for patterns, search in self._patterns for pattern in patterns if group in pattern]
        for pattern, search in own:
            if value := search(pattern, name):
                return value[:_LONGEST_VALUE]
        if name in sizes.OF_SHAPES:
            return self._shapes.get(name)
        return None if own else self._common(name)

    def _common(self, name: str) -> str | None:
        failure = self._failure
        if name in SITUATIONS:
            return name if self._texts.in_trace(SITUATIONS[name], 0) else None
        if name in LIBRARIES:
            return name if any(name in (library_of(frame.file) or "") for frame in failure.frames) else None
        if name in gpu_memory.SLOTS:
            return self._gpu_memory.get(name)
        if name in gpu_memory.OF_XLA:
            return self._xla_report.get(name)
        if name in settings.SLOTS:
            return name if settings.is_on(name, self._texts.lower_case) else None
        if name == "forward_place":
            return self._texts.forward_place()
        if name in modules.SLOTS:
            return self._module.get(name)
        if name == "change":
            return modules.change(self.get("module"), self.get("kind"), self.get("name"))
        if name == "known_package":
            return modules.known_package(self.get("distribution") or "")
        if name in sizes.OF_SIZES:
            return sizes.compare_sizes(self.get("a"), self.get("b")).get(name)
        if name in calls.SLOTS:
            return self._texts.calls.get(name)
        if name == "layer":
            return source.part(name, self.get("source") or "", None) if self.get("calls_layer") else None
        if name in source.SLOTS:
            return source.part(name, self.get("raising_source") or "", self.get("name"))
        if name in _OF_PATH:
            return _OF_PATH[name](path) if (path := self.get("path")) else None
        return _OF_FAILURE[name](failure) if name in _OF_FAILURE else None

    @cached_property
    def _gpu_memory(self) -> dict[str, str]:
        return gpu_memory.facts(self._failure.text[:_MOST_READ])

    @cached_property
    def _xla_report(self) -> dict[str, str]:
        return gpu_memory.xla_facts(f"{self._texts.earlier}\n{self._failure.text[:_MOST_READ]}")

    @cached_property
    def _module(self) -> dict[str, str]:
        return modules.facts(self.get("module") or "", self._failure.frames)

    @cached_property
    def _shapes(self) -> dict[str, str]:
        return sizes.compare_shapes(self.get("wanted"), self.get("got"), self.get("elements"))


def _stepped(failure: Failure) -> str | None:
    at = failure.place
    return "yes" if at and any(row < at.row for row in at.log.progress_rows()) else None


def _signal(failure: Failure) -> str | None:
    if not (found := re.search(_SIGNAL, "\n".join(own_rows(failure)))):
        return None
    number = int(found[2] or 0) or -exit_code(int(found[3] or 0))
    return found[1] or SIGNAL_NAMES.get(number)


_OF_FAILURE: dict[str, Callable[[Failure], str | None]] = {
    "message": gist,
    "remedy": remedy,
    "ranked": lambda failure: None if failure.rank is None else "yes",
    "stepped": _stepped,
    "signal": _signal,
}
_OF_PATH: dict[str, Callable[[str], str | None]] = {
    "folder": lambda path: str(PurePosixPath(path).parent),
    "file": lambda path: PurePosixPath(path).name or None,
    "relative": lambda path: None if re.match(r"[/~$]|\w:", path) else path,  # "data/train.json", not "C:\data"
    "unexpanded": lambda path: path if re.search(r"(?:^|/)~|\$|\{\w*\}", path) else None,  # "~/data", "$DATA/x"
}
COMMON = frozenset(
    {*SITUATIONS, *LIBRARIES, *gpu_memory.SLOTS, *modules.SLOTS, *source.SLOTS, *_OF_FAILURE, *_OF_PATH}
    | {*calls.SLOTS, *sizes.OF_SIZES, *sizes.OF_SHAPES, "change", "known_package"}
    | {*gpu_memory.OF_XLA, *settings.SLOTS, "forward_place"}
)
