#!/bin/bash
# Diagnoses the pods that a label selector matches, as one job. Further arguments go to `firstfault classify`.
#
#     diagnose.sh job-name=train --exit-code
#     NAMESPACE=research diagnose.sh training.kubeflow.org/job-name=llama --json
set -euo pipefail

selector=${1:?usage: diagnose.sh SELECTOR [OPTION]...}
shift
kube() { kubectl ${NAMESPACE:+--namespace "$NAMESPACE"} "$@"; }
logs=$(mktemp -d)
trap 'rm -r "$logs"' EXIT
cd "$logs"

pods=$(kube get pods --selector "$selector" --output 'jsonpath={.items[*].metadata.name}')
[[ $pods ]] || { echo "no pod matches $selector" >&2 && exit 1; }

# An eviction or an OOM kill is in a pod's status, and never in its log.
status='{.status.reason} {.status.message}{"\n"}{range .status.containerStatuses[*]}'
status+='{.name} {.restartCount} {..terminated.exitCode} {..terminated.reason}{"\n"}{end}'
exit_status=
for pod in $pods; do
    described=$(kube get pod "$pod" --output "jsonpath=$status")
    {
        read -r pod_reason
        while read -r container restarts code rest; do
            # After a restart, the failure is in the log of the run before.
            kube logs "$pod" --container "$container" --prefix --timestamps --previous="$( ((restarts)) && echo true || echo false)" || true
            [[ $rest != *OOMKilled* ]] || echo "[pod/$pod/$container] Reason: OOMKilled"
            [[ ${code:-0} == 0 ]] || exit_status=${exit_status:-$code}
        done
        [[ ! $pod_reason ]] || echo "[pod/$pod/status] $pod_reason"
    } <<<"$described" >"$pod.log"
done

firstfault classify ${exit_status:+--exit-status "$exit_status"} "$@" -- *.log
