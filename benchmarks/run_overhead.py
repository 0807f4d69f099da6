"""How much longer a job that prints 50 MB/s takes under `firstfault run`, start-up included.

    python benchmarks/run_overhead.py

The job does a fixed amount of computing between its writes, so whatever holds it up shows in its time.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

BYTES_PER_SECOND = 50e6
SECONDS = 6
REPEATS = 3
LINE = b"2025-05-24 11:11:33,120 INFO [rank 3] step 1200/50000 | loss 2.3104 | lr 3.0e-04 | 41216 tokens/s\n"
WARNING = b"2025-05-24 11:11:33,120 WARNING [rank 3] failed to decode sample 81723, skipping it\n"
WRITES = {"a line at a time": LINE, "8 kB at a time, with warnings": LINE * 80 + WARNING}


def job(data: bytes, writes: int, work: int) -> None:
    for _ in range(writes):
        sum(range(work))
        os.write(1, data)


def timed(wrapper: list[str], style: str, writes: int, work: int) -> float:
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        subprocess.run(
            [*wrapper, sys.executable, __file__, style, str(writes), str(work)], stdout=log, stderr=log, check=True
        )
        return time.perf_counter() - started


def main() -> None:
    for style, data in WRITES.items():
        writes = int(BYTES_PER_SECOND * SECONDS / len(data))
        trial_work = len(data)
        idle, busy = (2 * timed([], style, writes // 2, work) for work in (0, trial_work))
        work = max(round(trial_work * (SECONDS - idle) / (busy - idle)), 0)
        wrappers = ([], [sys.executable, "-m", "firstfault", "run", "--"])
        pairs = [[timed(wrapper, style, writes, work) for wrapper in wrappers] for _ in range(REPEATS)]
        alone, wrapped = map(statistics.median, zip(*pairs, strict=True))
        rate = writes * len(data) / alone / 1e6
        print(
            f"{style:30} {rate:3.0f} MB/s  {alone:.2f} s -> {wrapped:.2f} s  {wrapped / alone - 1:+.1%}   target < 10%"
        )


if __name__ == "__main__":
    job(WRITES[sys.argv[1]], *map(int, sys.argv[2:])) if sys.argv[1:] else main()
