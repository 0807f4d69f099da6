"""Files as they really come, and bad ones."""

import bz2
import gzip
import io
import json
import lzma
import random
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from archives import tarred
from firstfault import InputError, Log, NoTextError
from firstfault.normalise.job import normalise
from firstfault.read import budget, sieve, sources
from firstfault.read.blocks import zstd
from logs import OOM, child_failed, job, oom, steps, traceback, watchdog_timeout

LOG = job(steps(), oom(rank=3), watchdog_timeout(0), child_failed(3)).encode()


def classify(classifier, data):
    return classifier.classify_logs([Log("job.log", io.BytesIO(data))])


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compression_is_seen_by_content(classifier, compress):
    assert classify(classifier, compress(LOG)) == classify(classifier, LOG)


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress])
def test_a_compressed_log_cut_short_is_read_as_far_as_it_goes_and_says_so(classifier, compress):
    packed = compress(LOG + random.Random(0).randbytes(200_000).hex().encode())

    diagnosis = classify(classifier, packed[: len(packed) // 2])

    assert diagnosis.label == "memory.gpu_oom"
    assert "cut short" in diagnosis.summary


def test_a_damaged_compressed_log_is_refused(classifier):
    packed = gzip.compress(LOG)

    with pytest.raises(InputError, match=r"cannot read job\.log"):
        classify(classifier, packed[:30] + b"\xff" * 40 + packed[70:])


def test_a_log_saved_by_powershell_gives_the_same_cause(classifier):
    cause = classify(classifier, LOG.decode().replace("\n", "\r\n").encode("utf-16")).cause

    assert (cause.line, cause.text, cause.rank) == (18, OOM, 3)


def test_a_long_run_of_nul_bytes_is_ordinary(classifier):
    assert classify(classifier, b"\0" * 3_000_000 + LOG).cause.line == 18


@pytest.mark.parametrize(
    ("data", "why"),
    [(b"", "is empty"), (b"\n \n", "is empty"), (random.Random(0).randbytes(50_000), "is binary")],
    ids=["empty", "blank", "weights"],
)
def test_a_job_without_text_is_refused(classifier, data, why):
    with pytest.raises(NoTextError, match=f"job.log {why}"):
        classify(classifier, data)


def test_an_empty_err_beside_its_out_is_ordinary(classifier, tmp_path):
    (tmp_path / "job.out").write_bytes(LOG)
    (tmp_path / "job.err").touch()

    assert classifier.classify_path(tmp_path / "job.err", tmp_path / "job.out").cause.file == str(tmp_path / "job.out")


def test_a_folders_scripts_and_checkpoints_are_not_its_logs(classifier, tmp_path):
    (tmp_path / "job.out").write_text(steps())
    (tmp_path / "train.py").write_text('print("RuntimeError: CUDA out of memory")')
    (tmp_path / "weights").write_bytes(random.Random(0).randbytes(9000))

    assert classifier.classify_path(tmp_path).label == "none"


def test_torchruns_folders_give_the_rank_and_only_the_last_attempt_counts(classifier, tmp_path):
    for attempt, rank, text in ((0, 0, traceback("KeyError: 'x'")), (1, 0, steps()), (1, 2, job(steps(), oom()))):
        folder = tmp_path / "run" / f"attempt_{attempt}" / str(rank)
        folder.mkdir(parents=True)
        (folder / "stderr.log").write_text(text)
    with tarfile.open(tmp_path / "run.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "run", "run")

    for path in (tmp_path / "run", tmp_path / "run.tar.gz"):
        diagnosis = classifier.classify_path(path)
        assert (diagnosis.label, diagnosis.cause.rank) == ("memory.gpu_oom", 2)


def test_an_error_glued_to_a_progress_bar_is_quoted_alone_and_numbered_as_grep_would(classifier):
    bars = "".join(f"\r {n}%|██    | {n}/100 [00:{n:02}<01:10,  1.20it/s]" for n in range(40))
    notice = "slurmstepd: error: *** JOB 812 ON node17 CANCELLED AT 2025-09-12T10:31:12 DUE TO PREEMPTION ***"

    diagnosis = classifier.classify_text(f"starting\n{bars}{notice}\n")

    assert (diagnosis.label, diagnosis.cause.line, diagnosis.cause.text) == ("scheduler.preempted", 2, notice)


def test_interleaved_ranks_are_untangled(classifier):
    one, other = (
        oom(1).splitlines(),
        traceback("RuntimeError: Connection closed by peer [10.0.0.7]:5239", 2, "backward").splitlines(),
    )

    cause = classifier.classify_text(job(*(line for pair in zip(other, one, strict=True) for line in pair))).cause

    assert cause.context == oom().rstrip()


def test_one_fault_is_found_among_hundreds_of_echoes_that_all_differ(classifier):
    hosts = ["".join(letters) for letters in product("ghijklmn", repeat=3)]
    echoes = [
        traceback(f"RuntimeError: Connection closed by peer while waiting for a receive from {host}", rank)
        for rank, host in enumerate(hosts, 1)
    ]

    assert classifier.classify_text(job(*echoes[:256], oom(0), *echoes[256:])).cause.text == OOM


def test_a_json_record_gives_its_rank_host_and_traceback(classifier):
    record = {"level": "ERROR", "rank": 5, "host": "node9", "message": "Training stopped", "exc_info": oom()}

    cause = classifier.classify_text(job('{"level": "INFO", "message": "starting"}', json.dumps(record))).cause

    assert (cause.line, cause.text, cause.rank, cause.host) == (2, OOM, 5, "node9")


def test_a_fault_in_the_middle_of_a_log_too_long_to_keep_has_its_true_line(classifier, monkeypatch):
    monkeypatch.setattr(budget, "BUDGET_BYTES", 1 << 20)
    filler = job(steps(9), "WARNING failed to reach the cache, retrying") * 6000

    cause = classifier.classify_text(job(filler, oom(3), filler, child_failed(3))).cause

    assert (cause.line, cause.text, cause.context) == (60_008, OOM, oom().rstrip())


def test_many_large_files_share_one_budget(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET_BYTES", 1 << 20)
    logs = (Log(f"{rank}.log", io.BytesIO(job(steps(2000), oom(rank), steps(2000)).encode())) for rank in range(30))

    texts = normalise(logs).logs

    assert sum(len(text.data) for text in texts) <= 1 << 20
    assert all(OOM.encode() in text.data for text in texts)


def test_a_folder_with_too_many_files_is_refused(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILES", 3)
    for number in range(4):
        (tmp_path / f"{number}.log").touch()

    with pytest.raises(InputError, match="more than 3 files"):
        classifier.classify_path(tmp_path)


@pytest.mark.parametrize(
    "rare", ["WARNING failed to save the model", "Upload failed", "WARNING failed to fetch shard 7: no such file"]
)
def test_a_warning_at_every_step_hides_no_other_line_with_its_word(monkeypatch, rare):
    monkeypatch.setattr(sieve, "_FIRST_FLOOD_CHECK", 1)
    flood = job(steps(3), "WARNING failed to fetch shard 12, retrying") * 12_000
    quiet = steps(9) * 5000
    data = job(flood, flood, rare, flood, "WARNING failed to fetch shard 99, retrying", quiet, quiet).encode()

    text = normalise([Log("job.log", io.BytesIO(data))], budget=1 << 20)

    log = text.logs[0]
    assert log.line_number(log.row_at(log.data.index(rare.encode()))) == 96_001
    assert (b"shard 99" in log.data, text.whole) == (True, False)


def test_gzip_members_may_follow_each_other_and_padding(classifier):
    packed = gzip.compress(LOG[:700]) + bytes(9) + gzip.compress(LOG[700:]) + bytes(600)

    assert classify(classifier, packed) == classify(classifier, LOG)


def test_a_stream_that_stalls_holds_up_no_other_thread(classifier):
    stalled, resumed = threading.Event(), threading.Event()
    archive = io.BytesIO(gzip.decompress(tarred({"job.log": LOG})))

    class Slow:
        def read(self, size):
            if archive.tell() == tarfile.BLOCKSIZE:  # after the member's header
                stalled.set()
                resumed.wait()
            return archive.read(size)

    with ThreadPoolExecutor() as threads:
        slow = threads.submit(classifier.classify_logs, [Log("job.tar", Slow())])
        try:
            assert stalled.wait(10)
            assert threads.submit(classify, classifier, LOG).result(10).label == "memory.gpu_oom"
        finally:
            resumed.set()
    assert slow.result().label == "memory.gpu_oom"
