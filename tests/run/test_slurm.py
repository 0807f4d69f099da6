"""The recipes in examples/slurm, against a real Slurm of one node."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from logs import job, oom, steps, traceback

ISOLATED = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
LUSTRE = traceback("OSError: [Errno 116] Stale file handle: '/lustre/data/shard-00012.tar'")
XID = "Feb 14 05:03:41 node1 kernel: NVRM: Xid (PCI:0000:3b:00): 79, pid=4021, GPU has fallen off the bus."

SUBMISSIONS = """
sbatch --ntasks-per-node 2 $recipes/train.sbatch sh -c 'test $SLURM_PROCID = 1 && cat oom.log && exit 1; sleep 100'
RETRY_DELAY=0 sbatch $recipes/train.sbatch sh -c 'test -e tried && echo trained && exit; touch tried; cat lustre.log; exit 1'
STALL_AFTER=3s sbatch $recipes/train.sbatch sleep 100
sbatch $recipes/requeue.sbatch sh -c 'test -n "$SLURM_RESTART_COUNT" && echo trained && exit; cat lustre.log; exit 1'
sbatch $recipes/requeue.sbatch sh -c 'cat oom.log; exit 1'
sbatch $recipes/train.sbatch sh -c 'touch running; sleep 100'
until [ -e running ]; do sleep 0.2; done; scancel 6
drain() { while [ "$(squeue --noheader)" ]; do sleep 0.2; done; }
drain; sinfo --noheader --format '%t %E' > before
sbatch --wrap 'cat xid.log; exit 1'
drain; sinfo --noheader --format '%t %E' > after
scontrol show job --oneliner > jobs
"""


def can_run():
    programs = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip")
    return all(map(shutil.which, programs)) and os.geteuid() == 0 and not subprocess.call([*ISOLATED, "true"])


@pytest.mark.skipif(not can_run(), reason="needs Slurm, munge and root")
def test_the_recipes_diagnose_retry_requeue_and_drain(examples):
    recipes = examples / "slurm"
    for name, text in {"oom": oom(rank=1), "lustre": LUSTRE, "xid": XID}.items():
        Path(f"{name}.log").write_text(job(steps(), text))
    settings = f"FIRSTFAULT={shutil.which('firstfault')} FIRSTFAULT_HOME={os.environ['FIRSTFAULT_HOME']} DRAIN=yes"
    Path("epilog").write_text(f"#!/bin/sh\n{settings} exec {recipes / 'epilog.sh'}\n")
    Path("epilog").chmod(0o755)

    cluster = Path(__file__).with_name("one_node_slurm.sh")
    subprocess.run([*ISOLATED, cluster, "sh", "-ec", f"recipes={recipes}{SUBMISSIONS}"], check=True, timeout=120)

    def read(name):
        return Path(name).read_text()

    def label(name):
        return json.loads(read(name))["label"]

    jobs = [dict(field.partition("=")[::2] for field in row.split()) for row in read("jobs").splitlines()]
    assert [(each["JobState"], each["Restarts"]) for each in jobs] == [
        ("FAILED", "0"),
        ("COMPLETED", "0"),
        ("FAILED", "0"),
        ("COMPLETED", "1"),
        ("FAILED", "0"),
        ("CANCELLED", "0"),
        ("FAILED", "0"),
    ]
    assert label("firstfault-1.json") == label("slurm-1.out.firstfault.json") == "memory.gpu_oom"
    assert read("slurm-2.out").endswith("firstfault: retry 1 of 2 in 0 s\ntrained\n")
    assert jobs[2]["ExitCode"] == "124:0"
    assert read("job-4.1.log") == "trained\n"
    assert label("firstfault-6.json") == "process.cancelled"
    assert (read("before"), read("after")) == ("idle none\n", "drain firstfault: job 7\n")
