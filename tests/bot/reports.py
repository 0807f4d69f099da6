"""Issue bodies, as people write them."""

from logs import oom, traceback

DISK_FULL = traceback("OSError: [Errno 28] No space left on device")


def report(log):
    return f"### Describe the bug\n\nI ran the example, and it stops with this:\n\n```\n{log}```\n\n### Environment\n\ntorch 2.9, 8 GPUs\n"


OOM_REPORT = report(oom())
DISK_FULL_REPORT = report(DISK_FULL)
