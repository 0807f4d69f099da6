"""Times firstfault beside its peers, on real logs and on very large ones. docs/performance.md has the method."""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from importlib.metadata import distribution
from pathlib import Path

import big_logs
from big_logs import FAULT, FAULT_RANK, LAST_FAULT, MB

from firstfault import Classifier
from firstfault.read.blocks import zstd
from firstfault_model import BUNDLE

COMMAND = str(Path(sys.executable).with_name("firstfault"))
Tool = Callable[[Path], object]


def peers() -> dict[str, Tool]:
    from gpualert.parse_errors import parse_errors
    from nvidia_resiliency_ext.attribution.restart_agent import RestartAgent, RestartAgentRequest

    return {
        "NVRx": lambda path: RestartAgent().run(RestartAgentRequest(log_path=str(path), job_id=path.name, cycle_id=1)),
        "gpualert": lambda path: parse_errors("", path.read_text(errors="replace")),
    }


def seconds(tool: Tool, path: Path) -> float:
    start = time.perf_counter()
    tool(path)
    return time.perf_counter() - start


def show(what: str, figure: str, target: str = "") -> None:
    print(f"{what:<44}{figure:<66}{target and f'target: {target}'}", flush=True)


def real_logs(folder: Path, scratch: Path) -> None:
    paths = [scratch / packed.stem for packed in sorted((folder / "logs").glob("*.log.gz"))]
    for path in paths:
        path.write_bytes(gzip.decompress((folder / "logs" / f"{path.name}.gz").read_bytes()))
    classifier = Classifier()
    runs = ("firstfault, cold caches", "firstfault, repeated")
    times = {
        run: [seconds(lambda path: classifier.classify_path(path).to_dict(), path) for path in paths] for run in runs
    }
    for path in paths:
        path.write_bytes(path.read_bytes().replace(b"\r", b" "))  # the peers would count these as line ends
    times |= {name: [seconds(tool, path) for path in paths] for name, tool in peers().items()}
    total, median = sum(times[runs[0]]), statistics.median(times[runs[0]])
    for name, own in times.items():
        ratio = (
            "" if name in runs else f"  ({sum(own) / total:.1f}x, {statistics.median(own) / median:.1f}x firstfault's)"
        )
        target = {"NVRx": "total >= 10x, median >= 4x", "gpualert": "total >= 4x"}.get(name, "")
        show(
            f"{folder.name}: {name}",
            f"total {sum(own):.2f} s, median {1000 * statistics.median(own):.2f} ms{ratio}",
            target,
        )


def run_command(path: Path | str, feed: Iterable[bytes] = ()) -> tuple[float, float, dict]:
    """Seconds from process start to exit, peak megabytes, and the diagnosis."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [COMMAND, "classify", "--json", str(path)], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    with process.stdin:
        process.stdin.writelines(feed)
    answer = json.load(process.stdout)
    elapsed = time.perf_counter() - start
    # The peak of a process starts from its parent's at the fork, so this script keeps large inputs out of its memory.
    return elapsed, os.wait4(process.pid, 0)[2].ru_maxrss / 1024, answer


def large(what: str, path: Path | str, size: int, target: str, fault: str = FAULT, feed: Iterable[bytes] = ()) -> float:
    elapsed, peak, answer = run_command(path, feed)
    found = bool(answer["cause"]) and (answer["cause"]["text"], answer["cause"]["rank"]) == (fault, FAULT_RANK)
    show(
        what,
        f"{elapsed:.2f} s, {size / 1e6 / elapsed:.0f} MB/s, peak {peak:.0f} MB, cause {'right' if found else 'WRONG'}",
        target,
    )
    return size / elapsed


def written(path: Path, pieces: Iterable[bytes]) -> tuple[Path, int]:
    with (zstd.open if path.suffix == ".zst" else open)(path, "wb") as file:
        return path, sum(map(file.write, pieces))


def large_logs(scratch: Path, megabytes: int) -> float:
    """Returns the bytes a second on the training log."""
    log = scratch / "large.log"
    speed = large(
        "training log, fault in its middle", *written(log, big_logs.training_log(megabytes)), ">= 500 MB/s, <= 300 MB"
    )
    large(
        "ten times that, standard input",
        "-",
        10 * megabytes * MB,
        "linear, same memory",
        feed=big_logs.training_log(10 * megabytes),
    )
    large(
        "ten times that, .zst",
        *written(scratch / "large.zst", big_logs.training_log(10 * megabytes)),
        "linear, same memory",
    )
    large("progress bars, no newline", *written(log, big_logs.progress_bars(megabytes)), ">= 200 MB/s")
    large("JSON lines", *written(log, big_logs.json_lines(megabytes)), ">= 200 MB/s")
    large("4,096 ranks, each with a traceback", *written(log, big_logs.many_ranks(4096)), "<= 2 s")
    large("all different errors, fault first", *written(log, big_logs.all_different(100, first=FAULT)), "<= 10 s")
    large(
        "all different errors, fault last",
        *written(log, big_logs.all_different(100, last=LAST_FAULT)),
        "<= 10 s",
        LAST_FAULT,
    )
    return speed


def start_up(log: Path) -> None:
    for arguments, target in ((["classify", str(log)], "<= 0.4 s"), (["--help"], "<= 0.15 s")):
        times = [
            seconds(
                lambda _, arguments=arguments: subprocess.run([COMMAND, *arguments], capture_output=True, check=True),
                log,
            )
            for _ in range(9)
        ]
        show(f"firstfault {arguments[0]}, start to exit", f"median {statistics.median(times):.3f} s", target)
    show("bundle", f"{sum(path.stat().st_size for path in BUNDLE.iterdir()) / 1e6:.1f} MB", "<= 40 MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a set of labelled logs")
    parser.add_argument("--log", type=Path, default=Path("examples/torchrun.log"), help="the log for the start-up time")
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the large logs; 0 skips them")
    options = parser.parse_args()
    print(f"firstfault {distribution('firstfault').version}, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        if options.megabytes:
            speed = large_logs(Path(scratch), options.megabytes)
            piece, size = written(Path(scratch, "slice.log"), big_logs.training_log(2))
            theirs = size / seconds(peers()["NVRx"], piece)
            show(
                "NVRx on 2 MB of the training log",
                f"{theirs / 1e6:.2f} MB/s (firstfault: {speed / theirs:.0f}x)",
                ">= 100x",
            )
        real_logs(options.set, Path(scratch))
    start_up(options.log)


if __name__ == "__main__":
    main()
