#!/bin/bash
# A Ray cluster that lasts for one study. From the root of a clone, with its environment active:
#   sbatch launch/slurm.sbatch my-study.toml /shared/results/my-study
# When the time runs out or the job is preempted, it is queued again and the study resumes.
#SBATCH --job-name=civ-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
set -euo pipefail
study="$1" out="$2"
shift 2
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1

# The token is this job's alone, and reaches the nodes in their environment, not on a command line.
RAY_AUTH_TOKEN="$(python -c 'import secrets; print(secrets.token_hex(32))')"
export RAY_AUTH_TOKEN RAY_PORT="${RAY_PORT:-6379}"

# This script runs on the first node, which is the head.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
address() { getent ahostsv4 "$1" | awk 'NR == 1 { print $1 }'; }
head="$(address "${nodes[0]}")"
start() {
    srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_ON_NODE" --nodelist="$1" \
        launch/node.sh "${@:2}" --node-ip-address "$(address "$1")" --block &
}

start "${nodes[0]}" head --include-dashboard false
for _ in {1..120}; do
    (exec 3<>"/dev/tcp/$head/$RAY_PORT") 2>/dev/null && break
    sleep 1
done
for node in "${nodes[@]:1}"; do
    start "$node" worker "$head"
done

# A folder that a node cannot see is an error only for the nodes that are there at the start.
for _ in {1..120}; do
    joined="$(RAY_AUTH_MODE=token ray status --address "$head:$RAY_PORT" 2>/dev/null | grep -c '^ 1 node_' || true)"
    [ "$joined" -ge "${#nodes[@]}" ] && break
    sleep 1
done

# In the background, so that the trap is heard.
scaling run "$study" --out "$out" --address "$head:$RAY_PORT" "$@" &
wait $!
