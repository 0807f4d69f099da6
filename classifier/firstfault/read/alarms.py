"""The lines worth a look. These words say where to look; only the model says what a line means."""

from collections.abc import Sequence

from firstfault.read.scan import LinePattern, line_ends

# Ids, counters, times and addresses are made of these, so copies of a line are equal without them.
_VARYING = b"0123456789abcdef"
_OPENING_BYTES = 48

ALARM = LinePattern(
    r"error|exception|traceback|fail|fatal|critical|panic|abort|kill|cancel|terminat|interrupt|signal|crash|died|dead"
    r"|sig(?:term|segv|abrt|int|hup|bus|ill|fpe)|timeout|timed out|time limit|walltime|deadline|exceed|too many"
    r"|out of memory|out-of-memory|\boom|exhausted|no space|bad_alloc|segmentation|segfault|core dumped|corrupt"
    r"|illegal|double free|invalid|assert|what\(\)|cannot|can't|could not|couldn't|unable|not found|no such|no module"
    r"|does not exist|denied|refused|unauthorized|forbidden|exit|xid|preempt|evict|requeue|hangup|nccl warn"
    r"|unsupported|not supported|mismatch|undefined|\bnan\b|non-finite|diverge|fallen off|unreachable|stopiteration"
    r"|closed by|reset by|broken pipe|giving up|term_[a-z]+:|back-off|backoff|not ready|notready"
    r"|no route|\bfault|\blost\b|\becc\b|\bhang\b|\bhung\b|\bstall|\bF\d{4} "
)

# Of a flood of different alarms, these are kept first. Matches "ValueError: bad" and "srun: error: ...".
GRAVE = LinePattern(
    r"[A-Za-z](?:Error|Exception)(?::|\b)|Interrupt|Traceback \(most|slurmstepd|srun: |CANCELLED|exit ?code|return code"
    r"|Killed|Terminated|Segmentation|F[Aa][Tt][Aa][Ll]|core dumped|out of memory|Xid|Watchdog|what\(\)|NCCL WARN|SIG",
    caseless=False,
)


def templates(lines: Sequence[bytes]) -> list[bytes]:
    """For each line, a key that its repeats share."""
    return b"\n".join(lines).translate(None, _VARYING).split(b"\n") if lines else []


def grave(lines: Sequence[bytes]) -> list[int]:
    """The positions of the lines whose form speaks of a death."""
    data = b"\n".join(lines) + b"\n"
    positions: list[int] = GRAVE.lines(data, line_ends(data)).tolist()
    return positions


def most_telling(lines: Sequence[bytes], quota: int) -> list[int]:
    """The positions of the first and last `quota` grave lines, and of a few others from either end."""
    few = quota // 4 + 1
    if len(lines) <= 2 * few:
        return list(range(len(lines)))
    gravest = _varied(lines, grave(lines))
    return sorted(
        {*gravest[:quota], *gravest[-quota:], *range(few // 2), *range(len(lines) - few - few // 2, len(lines))}
    )


def _varied(lines: Sequence[bytes], positions: list[int]) -> list[int]:
    """Of exceptions that start alike and differ only later, in a host's name or a sample's text, a few will do."""
    alike: dict[bytes | int, list[int]] = {}
    for position in positions:
        _, is_exception, message = lines[position].partition(b"Error: ")
        long_enough = is_exception and len(message) > _OPENING_BYTES
        alike.setdefault(_opening(message) if long_enough else position, []).append(position)
    return sorted({position for group in alike.values() for position in (*group[:2], *group[-6:])})


def _opening(message: bytes) -> bytes:
    """A message that starts with its source's path says what happened after it."""
    return (message.partition(b"] ")[2] if message.startswith(b"[") else message).translate(None, _VARYING)[
        : _OPENING_BYTES // 2
    ]
