"""Same fault, same answer: whatever happened to the log on its way."""

import gzip
import io
import json
import re
from itertools import combinations
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstfault import Log
from firstfault.read import blocks
from logs import OOM, child_failed, job, steps, traceback, watchdog_timeout

FAULTS = {
    "memory.gpu_oom": OOM,
    "storage.not_found": "FileNotFoundError: [Errno 2] No such file or directory: '/app/data/shard-4021.npy'",
    "comm.rendezvous": "torch.distributed.DistNetworkError: The client socket has timed out after 4021ms while trying to connect to (node17, 29500).",
    "model.shape_mismatch": "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4021x768 and 512x10)",
    "code.exception": "KeyError: 'eval_loss'",
}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


IN_THE_RUN = [
    lambda text: text.replace("4021", "77"),
    lambda text: text.replace("10:31", "23:05"),
    lambda text: text.replace("node17", "gpu-west.cluster"),
    lambda text: text.replace("/app/", "/home/ann/work/v2/"),
    lambda text: re.sub(r"(rank|rank: |rank +: )3", r"\g<1>6", text),
    lambda text: job("UserWarning: could not find a fused kernel, falling back", steps(50)) * 3 + text,
]
ON_THE_WAY = [
    lambda text: text,
    each_line(lambda line: f"\x1b[31m{line}\x1b[0m"),
    each_line(lambda line: f"[1;31m{line}[0m"),
    each_line(lambda line: f"[pod/trainer-0/main] 2025-03-04T10:11:12.123456789Z {line}"),
    each_line(lambda line: f"\x1b[36m(Trainer pid=77, ip=10.0.0.1)\x1b[0m {line}"),
    each_line(lambda line: f"job#7 >> {line}"),
    each_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    lambda text: text.replace("\n", " "),
    lambda text: " ".join(text.split()),
    lambda text: text.replace("\n", "\\n"),
]
ON_DISK = [
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"loss", b"lo\xffss \xc3", 2),
    lambda data: b"\xef\xbb\xbf" + data,
    gzip.compress,
]


def some_of(changes):
    return st.sets(st.sampled_from(range(len(changes)))).map(lambda chosen: [changes[each] for each in sorted(chosen)])


def failed_job(message):
    return job(steps(), traceback(message, 3), watchdog_timeout(0), child_failed(3))


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from(list(FAULTS)),
    some_of(IN_THE_RUN),
    st.sampled_from(ON_THE_WAY),
    some_of(ON_DISK),
    st.integers(64, 4096),
)
def test_label_and_fingerprint_do_not_change(classifier, label, in_the_run, on_the_way, on_disk, block_bytes):
    text = failed_job(FAULTS[label])
    expected = classifier.classify_text(text).fingerprint
    for change in (*in_the_run, on_the_way):
        text = change(text)
    data = text.encode()
    for change in on_disk:
        data = change(data)

    with mock.patch.object(blocks, "BLOCK_BYTES", block_bytes):
        diagnosis = classifier.classify_logs([Log("job.log", io.BytesIO(data))])

    assert (diagnosis.label, diagnosis.fingerprint) == (label, expected)


DIFFERENT = [
    *map(failed_job, FAULTS.values()),
    failed_job("KeyError: 'labels'"),
    traceback("KeyError: 'labels'", function="collate"),
    traceback("ModuleNotFoundError: No module named 'apex'"),
    traceback("ModuleNotFoundError: No module named 'h5py'"),
    child_failed(0, -9),
    child_failed(0, -11),
    "NVRM: Xid (PCI:0000:3b:00): 94, pid=4021, Contained: ECC error",
    "NVRM: Xid (PCI:0000:3b:00): 48, pid=4021, Contained: ECC error",
]


def test_different_faults_get_different_fingerprints(classifier):
    prints = [classifier.classify_text(log).fingerprint for log in DIFFERENT]

    assert all(prints)
    assert [pair for pair in combinations(range(len(prints)), 2) if prints[pair[0]] == prints[pair[1]]] == []


@pytest.mark.parametrize("ending", ["\r\n", "\n"])
def test_line_ends_change_nothing_at_all(classifier, ending):
    log = failed_job(OOM)

    assert classifier.classify_text(log.replace("\n", ending).rstrip()) == classifier.classify_text(log)
