#!/bin/bash
# A Slurm epilog. It leaves LOG.firstfault.json beside the output of each failed batch job, and can drain a broken node.
#
#     Epilog=/etc/slurm/epilog.sh        # in slurm.conf

FIRSTFAULT=${FIRSTFAULT:-/usr/local/bin/firstfault}
# Anyone can print an Xid line. Set this to yes only where all users may be trusted to drain the nodes of their jobs.
DRAIN=${DRAIN:-no}
PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin

trap 'exit 0' EXIT # Slurm drains a node whose epilog fails

job=$(scontrol show job "$SLURM_JOB_ID") || exit
field() { sed -n "s/^ *$1=//p" <<<"$job" | tail -n 1; }
# The logs and their folder are the user's, so root never touches them.
as_user() { runuser -u "$SLURM_JOB_USER" -- "$@"; }

[[ $(field BatchHost) == "$SLURMD_NODENAME" ]] || exit
[[ $job =~ \ ExitCode=([0-9]+):([0-9]+) ]] || exit
status=$((BASH_REMATCH[2] ? 128 + BASH_REMATCH[2] : BASH_REMATCH[1]))
((status)) || exit

out=$(field StdOut)
err=$(field StdErr)
[[ $out == /* && $err == /* ]] || exit
diagnosis=$(as_user timeout 60 "$FIRSTFAULT" classify --json --exit-code --exit-status "$status" -- "$out" "$err")
action=$?
[[ $diagnosis ]] && as_user timeout 60 tee -- "$out.firstfault.json" <<<"$diagnosis" >/dev/null

if [[ $DRAIN == yes && $action == 12 ]]; then # replace_node
    host=$(python3 -I -c 'import json, sys; print(json.load(sys.stdin)["cause"]["host"].split(".")[0])' <<<"$diagnosis")
    nodes=$(scontrol show hostnames "$(field NodeList)")
    grep -qxF -- "$host" <<<"$nodes" &&
        scontrol update NodeName="$host" State=DRAIN Reason="firstfault: job $SLURM_JOB_ID"
fi
