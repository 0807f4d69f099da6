"""How launchers, schedulers and trackers name their files, and what one name says. `grouping.py` holds the rule.

The patterns are kept as text, and `re` compiles each when it is first needed: most runs need few of them.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from firstfault.timeline.hosts import POD_ROLE, POD_SUFFIX


class Kind(Enum):
    LOG = auto()
    """Named like a job's output."""
    OTHER = auto()
    """May be a log, though its name does not say so: an export, a notebook, a file without a suffix."""
    FOLDER = auto()
    """A folder that holds one job."""
    RUN = auto()
    """What a launcher or a tracker keeps of one run. The log of whatever started it may lie beside it."""
    SWEEP_JOB = auto()
    """The scheduler's output for one numbered folder of a Hydra sweep."""
    EVIDENCE = auto()
    """Says something about a job, but is none: a kernel log, sacct output, events."""
    DUMP = auto()
    """Evidence from a job's own processes: Flight Recorder dumps, stack dumps."""


class Layout(NamedTuple):
    """The pattern matches the end of a path, from the start of a part. Its groups are fields of `Origin`, and:

    `job`, which is the same for the files of one job; `run`, where there is no `job`.
    """

    launcher: str
    hint: str
    """Text that every match holds."""
    pattern: str
    example: str
    kind: Kind = Kind.LOG


_SUBMITIT_FILE = r"_(?P<task>\d{1,7})_log\.(?:out|err)(?:\.\w+)?"
_RAY_SESSION = r"session_(?:latest|\d{4}-[\d_-]+)"

LAYOUTS = [
    Layout(
        "torchrun",
        "attempt_",
        # The folder is the rendezvous id and a random suffix, so the nodes of a job with an id differ in the suffix.
        r"(?:(?P<run>(?P<job>(?!none_|default_)[^/]{1,255}?)_(?=[\d_]{0,7}[a-z])(?:[a-z0-9_]{8}|[a-z0-9]{2,})|[^/]+)/)?"
        r"attempt_(?P<attempt>\d{1,7})/(?:(?P<local_rank>\d{1,7})/[^/]+|filtered_std[^/]+)",
        "job7_fm1355ok/attempt_0/3/stderr.log",
        Kind.RUN,
    ),
    Layout(
        "hydra",
        ".submitit/",
        rf"\.submitit/(?P<job>[^/]+)/(?:(?P=job){_SUBMITIT_FILE}|[^/]+)",
        ".submitit/9_1/9_1_0_log.err",
        Kind.SWEEP_JOB,
    ),
    Layout("submitit", "_log.", rf"(?P<job>\d+(?:_\d+)?){_SUBMITIT_FILE}", "555_2_log.err"),
    Layout(
        "kubelet",
        ".log",
        r"(?:(?<=pods/)|(?=[^/]+_[0-9a-f-]{36}/))(?P<job>[^/_]+_(?P<pod>[^/_]+))_[^/_]+/(?P<container>[^/]+)"
        r"/(?P<attempt>\d{1,7})\.log(?:\.[^/]+)?",
        "pods/ns_train-worker-1_uid/pytorch/0.log",
    ),
    Layout(
        "kubelet",
        ".log",
        r"(?P<pod>[^/_]+)_(?P<namespace>[^/_]+)_(?P<container>[^/_]+)-[0-9a-f]{64}\.log(?:\.\w+)?",
        f"train-worker-1_ns_pytorch-{'0f' * 32}.log",
    ),
    Layout(
        "ray",
        "worker-",
        r"worker-[0-9a-f]+-(?P<job>(?!f{8})[0-9a-f]{8})-(?P<pid>\d{1,7})\.(?:out|err)(?:\.\w+)*",
        "worker-9c1f-01000000-4021.err",
        Kind.RUN,
    ),
    Layout(
        "ray",
        "session_",
        rf"(?P<folder>{_RAY_SESSION}/logs)/(?!job-driver-).+",
        "session_2025-01-01_10-00-00_1_1/logs/raylet.out",
        Kind.EVIDENCE,
    ),
    Layout(
        "wandb",
        "run-",
        r"(?P<run>(?:offline-)?run-\d{8}_\d{6}-[^/]+)/.+",
        "run-20250101_100000-ab12cd34/files/output.log",
        Kind.RUN,
    ),
    Layout(
        "skypilot",
        "sky-",
        r"(?P<job>sky-\d{4}(?:-\d+){6})/.+",
        "sky-2025-01-01-10-00-00-123456/tasks/0-head.log",
        Kind.FOLDER,
    ),
    Layout(
        "azureml",
        "logs/",
        r"(?:system_logs|azureml-logs|user_logs)/(?:std_log_process_(?P<rank>\d{1,7})\.txt|.+)",
        "user_logs/std_log_process_3.txt",
    ),
    Layout(
        "sagemaker",
        "algo-",
        r"algo-\d+(?:-\d{9,})?(?:/\d+)?(?:\.\w+)*",
        "algo-2-1735725600/000000.gz",
    ),
    Layout(
        "nemo",
        ".txt",
        r"(?:nemo_log_globalrank-(?P<rank>\d{1,7})_localrank-(?P<local_rank>\d{1,7})|nemo_error_log|lightning_logs)"
        r"\.txt(?:\.\w+)?",
        "nemo_log_globalrank-9_localrank-1.txt",
    ),
    Layout(
        "mmengine",
        "_rank",
        r"(?P<job>\d{8}_\d{6})_[^/]*device(?P<local_rank>\d{1,7})_rank(?P<rank>\d{1,7})\.log(?:\.\w+)?",
        "20250101_120000_ada@node7_device1_rank9.log",
    ),
    Layout(
        "paddle",
        ".log",
        r"(?:endpoints|default\.[a-z]{3,6})\.log",
        "endpoints.log",
        Kind.EVIDENCE,
    ),
    Layout(
        "openmpi",
        "@",
        r"(?P<job>[^/]+@\d+)\.(?P<rank>\d{1,7})\.(?:out|err)(?:\.\w+)?",
        "out.prterun-login1-4021@1.03.err",
    ),
    Layout(
        "glog",
        ".log.",
        r"(?P<program>[^/]+)\.log\.(?:INFO|WARNING|ERROR|FATAL)\.[\d-]+\.(?P<pid>\d{1,7})(?:\.\w+)?",
        "train.node7.ada.log.ERROR.20250101-100000.4021",
    ),
]

# "node07", "gpu-0138", "dgx-h100-29", "a100-node34", "nid001234", "ip-10-0-1-7.ec2.internal"; "gpu0" is a device
HOST = (
    r"(?:[a-z]+\d+-)?(?:(?:node|host|dgx|hgx|nid|cn|compute|trainer|gpu-?node)[-_]?(?:[a-z]+\d*-){0,3}"
    r"|gpu(?:-(?:[a-z]+\d*-){0,3}(?=\d\d)|(?=0\d|\d{3})))\d+(?:-\d+)*"
    r"|ip(?:-\d{1,3}){4}(?:\.[a-z0-9.-]+\.internal)?"
)
# "node07", "train-7762498-gpu017"; and any name in "slurm-812.ruby47"
HOST_IN_STEM = rf"(?:^|[._-])(?P<host>{HOST})(?=$|[._])|(?<=\d)\.(?P<last>[a-z][a-z0-9-]*\d)$"
# "polar-015", "ruby47": a node's name, or just as well an experiment's
NUMBERED = r"(?P<word>[a-z][a-z0-9-]*?)-?(?P<number>\d{1,5})"
# "ruby47", "ip-10-0-1-7.ec2.internal": where a name is known to be a node's or a job's
NODE_NAME = r"(?!(?:job|slurm|run|train)[._-]?\d)[a-z][a-z0-9-]*\d[a-z]?(?:\.[a-z0-9.-]+)?"
# "gpu-0191-5745", "nccl.node7.4021": a dump of one process
HOST_AND_PID = r"(?:(?:nccl|py-?spy|stacks?)(?:[_-]debug)?[._-])?(?P<host>[a-z][a-z0-9-]*\d)[._-](?P<pid>\d{2,7})"
# "run3", "llama-seed1"
EXPERIMENT = (
    r"(?:^|-)(?:run|job|exp|experiment|seed|trial|slurm|train|test|eval|fold|sweep|step|epoch|ckpt|task|log|try|attempt"
    r"|version|v|model|config|case|shard|part|stage|phase|day|bs|batch|lr|gpu|incident|ticket)s?$"
)
# "train": what a program calls its own log, whichever job runs it
PROGRAM_LOG = r"train|training|main|run|app|console|debug"
# The process's part in its job: "_rank3", ".workerlog.3", "_ddp_process_1", "-worker-0", "-master", "_node1"
MEMBER = (
    r"(?:^|[._-])(?:(?P<word>(?:(?:global|local|node)[_-]?)?rank|workerlog|ddp_process|worker(?:pool\d-?)?|node|device)"
    r"[._-]?(?P<number>\d{1,7})|(?P<leader>master|launcher|chief|head|ps)(?:-\d+)?)(?=$|[._-])"
)
# "lora_rank8": the rank of a matrix
LOW_RANK = r"(?i)lora|dora|peft|adapter|svd|galore|low$"
# "worker", Ray's "gpu-group-worker", a JobSet's "workers" and "node"
_ROLE = rf"(?:[a-z]+-?group-)?(?:{POD_ROLE}|workers|node)"
# "train-launcher-x7k2p", "train-node-0-1-x7k2p", an indexed Job's "train-3-x7k2p"
GENERATED_POD = rf"(?P<job>.+?)-(?:{_ROLE}(?:-\d+){{0,2}}|\d{{1,4}}){POD_SUFFIX}"
# "train-worker-3"
NUMBERED_POD = r".+-(?:master|chief|ps|worker)-\d+"
# "train-3", where it is known to be a pod's name
_INDEXED_POD = rf"(?P<job>.+?)(?:-{_ROLE})?(?:-\d{{1,4}}){{1,2}}|(?P<launched>.+)-launcher"
# "slurm-812", "train_7762498"; neither a year nor a date
JOB_ID = r"(?:(?<=slurm[-_.])\d+|(?<![a-z0-9])(?!20\d\d[01]\d[0-3]\d(?!\d))\d{5,9})(?![a-z0-9])"

# "logs", "slurm_out", "stderr": says nothing of whose files it holds
_PLAIN_FOLDER = (
    r"(?i)(?:(?:slurm|pbs|lsf|torchrun|torch|rank|node|worker|job|pod)[_-]?)?(?:logs?|(?:std)?(?:out|err)|outputs?|errors?)"
    r"|debug|traces?|dumps?|diagnostics|nodes|hosts|ranks|pods|wandb|(?:worker|master)[_-]?\d*"
)
_NODE_TOOLS = r"dmesg|syslog|journalctl|slurmd|nvidia[-_](?:smi|bug[-_]report)|dcgmi?|fabricmanager|ibstat"
ACCOUNTING = r"sacct|scontrol|seff|qstat|tracejob|bjobs|bhist"
# "dmesg-gpu-0103", "clush-dmesg", "sacct-93108", "journal-ruby47", "kern", "events"; not "kernel_bench"
_EVIDENCE = (
    rf"(?:(?P<before>.+?)[._-])??(?:{_NODE_TOOLS}|{ACCOUNTING}|slurmctld)(?:[._-](?P<after>.+))?"
    r"|(?:(?:kubectl|k8s|kube)[._-])?(?:get[._-])?(?:pod[._-])?(?:describe(?:[._-](?:pod|node)s?)?|events|pods|nodes"
    r"|journal|kern|messages|kernel(?![._-][a-z]+[._-]?\d{0,2}$))(?:[._-](?P<subject>[a-z0-9][a-z0-9.-]*\d[a-z.]*))?"
    r"|(?P<owner>.*\d)[._-](?:events|describe|journal|kern|kernel|messages)"
    rf"|kernel[._-](?P<node>{HOST})"
)
_EVIDENCE_FOLDER = rf"{_NODE_TOOLS}|{ACCOUNTING}|kern|kernel(?:[_-]logs)?|journals?|events|describe|plog"
# "nccl_trace_rank_3", "py-spy", "ncclras", NCCL_DEBUG_FILE's "nccl.node7.4021"
_DUMP = (
    r"(?:^|[._-])(?:py-?spy|pystack|nccl[_-]?ras|(?:nccl|comm_lib|fr)_trace|flight[_-]?recorder|stack[_-]?dumps?"
    rf"|nccl[_-]debug)(?![a-z])|^stacks?(?:[._-](?:rank.*|\d+|(?:{HOST}).*))?$|^nccl[._-].+\d[._-]\d+$"
)
_DUMP_FOLDER = r"stacks?|stack[_-]?dumps?|py-?spy|flight[_-]?recorder|fr(?:[_-](?:dumps?|traces?))?|nccl[_-]traces?"
# "rank_3", "rank_3.json", "trace_3": what TORCH_FR_DUMP_TEMP_FILE is set to, and the rank
BARE_DUMP = r"(?:rank|(?:\w+_)?(?:trace|dump|fr)(?:_rank)?)_?(?P<rank>\d{1,7})(?:\.json|\.pkl|\.pickle)?"

_COMPRESSIONS = (".gz", ".zst", ".zstd", ".xz", ".bz2")
_DATA_SUFFIXES = ("json", "jsonl", "ndjson", "csv", "tsv", "ipynb", "pkl")
_STREAMS = frozenset(["out", "err", "stdout", "stderr", "output", "error", "errors"])
_LOG_SUFFIXES = _STREAMS | {"log", "o", "e", "OU", "ER", "cobaltlog"}
# SGE's and PBS's ".o12", ".e12", ".po12"
_STREAM_WITH_ID = r"p?[oe](\d[\d-]*)"
# "x_stdout", "err-123"; and "x-previous", from kubectl logs --previous
_STREAM_WORD = (
    r"[_-](?:std)?(?:out|err|output|error)$|^(?:std)?(?:out|err|output|errors?|log)[_-](?=\d|rank)|[._-]previous$"
)
# Text that a single job's folder may safely include, but that is no job of its own.
_NO_JOB = (
    r"(?:^|/)(?:(?:README|LICEN[CS]E|NOTICE|Makefile|Dockerfile|latest|latest_checkpointed_iteration|last_checkpoint"
    r"|host_?file|hosts|node_?list|machinefile)(?:\.txt|\.rst)?|(?:cmd-args|git-info)\.log"
    r"|(?:notes?|env|environment|(?:pip[_-]?)?freeze|cmd|command|h?params|git[_-](?:info|hash|diff))\.txt"
    r"|(?:[^/]*[._-])?(?:predictions?|generations?|completions|samples|results?|metrics|trainer_log|scalars)"
    r"(?:[._-][^/]*)?\.(?:jsonl?|csv))$"
    r"|(?:^|/)events\.out\.tfevents\.|(?:^|/)wandb/(?:[^/]+/logs/)?debug[\w.-]*\.log$|\.(?:slurm|pbs|lock|xml)$"
    r"|\d_(?:submitted|result)\.pkl$"
)


class Place(NamedTuple):
    folder: str
    """With its closing slash, or empty."""
    stem: str
    """What is left of the name without its stream and suffixes. Empty for `stderr.log`, which names no job."""
    kind: Kind
    launcher: str = ""
    named: bool = True
    """False for a run whose stem is only a random suffix."""


def could_be_job(name: str) -> bool:
    return not re.search(_NO_JOB, name)


def named_like_a_log(name: str) -> bool:
    return stem_of(name.rpartition("/")[2])[1]


def is_sweep(numbers: set[int]) -> bool:
    """4, 8, 16: values that someone chose."""
    doubling = len(numbers) > 1 and all(number.bit_count() == 1 for number in numbers)
    return doubling and (len(numbers) > 2 or min(numbers) > 2)


def match_layout(name: str) -> tuple[Layout, re.Match[str]] | None:
    for layout in LAYOUTS:
        if layout.hint in name and (found := re.search(rf"(?<![^/])(?:{layout.pattern})\Z", name)):
            return layout, found
    return None


def place_of(name: str) -> Place:
    if matched := match_layout(name):
        return _place_in_layout(name, *matched)
    folder, slash, base = name.rpartition("/")
    stem, is_log = stem_of(base)
    above, kind = _evidence_folder(folder)
    if kind is Kind.DUMP or re.search(_DUMP, stem) or re.fullmatch(BARE_DUMP, base):
        return Place(above if kind else folder + slash, _job_in(stem), Kind.DUMP)
    if (subject := subject_of(stem)) is not None or kind:
        return Place(above if kind else folder + slash, stem if subject is None else subject, Kind.EVIDENCE)
    if generated := re.fullmatch(GENERATED_POD, stem):
        stem = generated["job"]
    return Place(folder + slash, stem, Kind.LOG if is_log or ".txt" in base else Kind.OTHER)


def _place_in_layout(name: str, layout: Layout, found: re.Match[str]) -> Place:
    groups = {key: value for key, value in found.groupdict().items() if value}
    folder = name[: found.start()] + (f"{groups['folder']}/" if "folder" in groups else "")
    stem = groups.get("job") or groups.get("run", "")
    if "namespace" in groups:
        stem = f"{groups['namespace']}_{groups['pod']}"
    if "program" in groups:
        stem = f"{groups['program']}.{groups['pid']}"
    if "pod" in groups and (pod := re.fullmatch(GENERATED_POD, stem) or re.fullmatch(_INDEXED_POD, stem)):
        stem = pod["job"] or pod["launched"]
    return Place(folder, stem, layout.kind, layout.launcher, "job" in groups)


def stem_of(base: str) -> tuple[str, bool]:
    """A file's name without what tells its stream or its format; and whether that says that it is a log."""
    parts = (base.rpartition(".")[0] if base.endswith(_COMPRESSIONS) else base).split(".")
    if parts == ["error", "json"]:  # torch's record of an uncaught exception
        return "", False
    if parts[-1] in _DATA_SUFFIXES:
        return ".".join(parts), False
    if len(parts) > 2 and parts[-2] == "log" and parts[-1].isdecimal() and len(parts[-1]) < 3:  # rotated
        parts.pop()
    kept, is_log = [], False
    for index, part in enumerate(parts):
        if part in _LOG_SUFFIXES and (index or len(part) > 2):
            is_log = True
        elif index and (with_id := re.fullmatch(_STREAM_WITH_ID, part)):
            is_log = True
            kept.append(with_id[1])
        elif part != "txt":
            kept.append(part)
    stem, streams = re.subn(_STREAM_WORD, "", ".".join(kept))
    return stem, is_log or bool(streams)


def subject_of(stem: str) -> str | None:
    """The host or the job that an evidence file is named after, which may be empty. None for any other file."""
    if not (found := re.fullmatch(_EVIDENCE, stem.removesuffix(".json"))):
        return None
    named = [part for part in found.groups() if part]
    return next((part for part in named if any(map(str.isdigit, part))), named[0] if named else "")


def _job_in(stem: str) -> str:
    """A dump is named after its rank, host or pid, unless a job's name comes before its own."""
    found = re.search(_DUMP, stem)
    return stem[: found.start()] if found and not re.match(rf"rank|{HOST}", stem) else ""


@lru_cache(maxsize=256)
def _evidence_folder(folder: str) -> tuple[str, Kind | None]:
    """The folder above, and the kind of all that this one holds."""
    above, slash, base = folder.rpartition("/")
    is_evidence = re.fullmatch(_EVIDENCE_FOLDER, base)
    return above + slash, Kind.DUMP if re.fullmatch(_DUMP_FOLDER, base) else Kind.EVIDENCE if is_evidence else None


@lru_cache(maxsize=256)
def home_of(folder: str) -> str:
    """The folder in which the files of this one meet others: `logs/` and `node07/` part no job from itself."""
    while folder:
        above, slash, base = folder[:-1].rpartition("/")
        if not (re.fullmatch(_PLAIN_FOLDER, base) or re.fullmatch(HOST, base)):
            break
        folder = above + slash
    return folder
