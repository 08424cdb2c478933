#!/bin/bash
# A throw-away Slurm of two nodes that counts cores, memory and GPUs. Both nodes have 4 cores and
# 4000 MiB. n1 has two GPUs and n2 has one, which are null devices. It needs root.
#
#     unshare --net bash slurm.sh FOLDER
#
# It prints "up" once it takes jobs, and ends when its standard input does. Commands reach it from
# the same network namespace, with SLURM_CONF=FOLDER/slurm.conf.
set -euo pipefail
cd "$1"
export SLURM_CONF=$PWD/slurm.conf
host=$(hostname -s)

ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with 127.0.0.1 alone, Slurm's getaddrinfo() fails
mkdir -p state spool/n1 spool/n2
for gpu in gpu0 gpu1 gpu2; do mknod "$gpu" c 1 3; done
(umask 077; head -c 128 /dev/urandom > munge.key)
cat > gres.conf <<END
NodeName=n1 Name=gpu File=$PWD/gpu[0-1]
NodeName=n2 Name=gpu File=$PWD/gpu2
END
cat > slurm.conf <<END
ClusterName=tests
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MailProg=/bin/true
NodeName=n1 NodeHostname=$host NodeAddr=127.0.0.1 Port=17001 CPUs=4 RealMemory=4000 Gres=gpu:2
NodeName=n2 NodeHostname=$host NodeAddr=127.0.0.1 Port=17002 CPUs=4 RealMemory=4000 Gres=gpu:1
PartitionName=tests Nodes=ALL Default=YES State=UP
END

until_true() {
    for attempt in $(seq 300); do
        "$@" && return
        sleep 0.1
    done
    echo "$* failed $attempt times" >&2
    tail ./*.log >&2
    return 1
}
is_idle() { [ "$(sinfo --noheader --format='%T %D' 2> /dev/null)" = "idle 2" ]; }

trap 'kill $(jobs -p); wait' EXIT
munged --foreground --socket="$PWD/munge.socket" --key-file="$PWD/munge.key" \
    --pid-file="$PWD/munged.pid" --seed-file="$PWD/munge.seed" &> munged.log &
until_true test -S munge.socket
slurmctld -D &> slurmctld.log &
slurmd -D -N n1 &> n1.log &
slurmd -D -N n2 &> n2.log &
until_true is_idle
echo up

cat > /dev/null
scancel --partition=tests
until_true is_idle
