#!/usr/bin/env bash
# Starts a one-node Slurm queue on this machine's loopback address, and checks the preset on it: a job that is
# pre-empted resumes to the scores of an undisturbed run, and Ctrl-C empties the queue.
#
#   apt-get install slurmctld slurmd slurm-client munge; benchmarks/slurm.sh [PYTHON]     (as root)
set -euo pipefail
python=$(realpath --no-symlinks "$(command -v "${1:-python}")")
home=$(mktemp -d)
chmod 755 "$home"
cd "$home"

host=$(hostname -s)
export SLURM_CONF=$home/slurm.conf
cat >"$SLURM_CONF" <<EOF
ClusterName=check
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=all Nodes=$host Default=YES
EOF
daemons=()
trap 'scancel --me || true; sleep 2; kill "${daemons[@]}"; wait; rm -rf "$home"' EXIT
mkdir state spool
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket munge.socket --pid-file munge.pid --seed-file munge.seed 2>munge.log &
daemons+=($!)
until [ -S munge.socket ]; do sleep 0.2; done
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D 2>slurmd.log &
daemons+=($!)

within() { # within SECONDS COMMAND...: retry the command until it succeeds, or exit
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || { echo "Timed out: $*"; tail ./*.log; exit 1; }
    sleep 0.2
  done
}
is_idle() { [ "$(sinfo -h -o %t 2>/dev/null)" = idle ]; }
has_checkpoint() { compgen -G "queue/.partial/lstm*.safetensors" >/dev/null; }
has_jobs() { [ -n "$(squeue -h -t "$1")" ]; }
is_empty() { ! has_jobs pending,running; }
within 60 is_idle

sweep=(-m forecastlab --multirun model=lstm,persistence trainer.epochs=60 trainer.patience=0)
"$python" "${sweep[@]}" hydra/launcher=slurm hydra.launcher.cpus_per_task=1 out=queue >queue.log 2>&1 &
parent=$!
within 300 has_checkpoint
job=$(squeue -h -o %i | sort | head -1) # the network is first in the array
scancel --signal=USR2 "$job"
wait $parent # Slurm holds a requeued job for two minutes
grep -h "Resuming after epoch" queue/lstm*/log.txt
"$python" "${sweep[@]}" out=serial >serial.log
for run in serial/*/losses.safetensors; do cmp "$run" "queue/${run#serial/}"; done
echo "ok: the pre-empted job resumed, and its losses equal those of a serial run"

"$python" "${sweep[@]}" seed=1,2,3 hydra/launcher=slurm out=stopped >stopped.log 2>&1 &
parent=$!
within 120 has_jobs running
kill -TERM $parent # a background job ignores SIGINT; forecastlab treats both alike
wait $parent || grep "To resume" stopped.log
within 60 is_empty
echo "ok: an interrupt cancelled the queued jobs"
