#!/bin/bash
# Starts a one-node Slurm in the current folder, and runs its arguments against it.
# Run it as root in namespaces of its own: it then has loopback only, and its daemons end with it.
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo gives no IPv4 answer while 127.0.0.1 is the only address
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state
SlurmdSpoolDir=$state
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
Epilog=$PWD/epilog
NodeName=node1 NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=node1 Default=YES
END
mungekey --create --keyfile "$state/munge.key"
munged --force --socket "$state/munge.socket" --key-file "$state/munge.key" --pid-file "$state/munge.pid" \
    --log-file "$state/munge.log" --seed-file "$state/munge.seed"
slurmctld
slurmd -N node1
until [[ $(sinfo --noheader --format %t) == idle ]]; do sleep 0.2; done
"$@"
