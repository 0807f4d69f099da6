#!/bin/bash
# Runs a command on every node. If it fails, the diagnosis ends the job's output, and is in firstfault-JOBID.json.
#
#     sbatch --nodes 4 train.sbatch torchrun --nnodes 4 ... train.py
#
#SBATCH --ntasks-per-node=1

# firstfault wraps srun, so that all nodes restart together. exec lets it receive `--signal=B:...` and pass that on.
exec firstfault run \
    --stall-after "${STALL_AFTER:-20m}" --retries "${RETRIES:-2}" --retry-delay "${RETRY_DELAY:-1m}" \
    --output "firstfault-$SLURM_JOB_ID.json" \
    -- srun --kill-on-bad-exit "$@"
