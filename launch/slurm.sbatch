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

fail() { echo "$1" >&2; exit 2; }
# Whether a command succeeds within some minutes.
soon() {
    for _ in {1..60}; do
        "$@" && return
        sleep 2
    done
    return 1
}

# This script runs on the first node, which is the head.
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
outward() { awk '$1 !~ /^127\./ && !found++ { print $1 }'; }
# A machine may know its own name as 127.0.1.1, so the last node is asked too.
address() {
    getent ahostsv4 "$1" | outward | grep . ||
        srun --nodes=1 --ntasks=1 --overlap --nodelist="${nodes[-1]}" getent ahostsv4 "$1" | outward | grep . ||
        { [ "${#nodes[@]}" = 1 ] && hostname -I | outward | grep .; } ||
        fail "The name $1 has no IPv4 address that other nodes can reach. Check /etc/hosts and DNS."
}
start() {
    srun --nodes=1 --ntasks=1 --cpus-per-task="$SLURM_CPUS_ON_NODE" --nodelist="$1" \
        launch/node.sh "${@:3}" --node-ip-address "$2" --block &
}
joined() {
    count="$(RAY_AUTH_MODE=token timeout 10 ray status --address "$head:$RAY_PORT" 2>/dev/null | grep -c '^ 1 node_' || true)"
    [ "$count" -ge "$1" ]
}

head="$(address "${nodes[0]}")"
echo "Starting Ray on ${#nodes[@]} nodes, with its head at $head" >&2
start "${nodes[0]}" "$head" head --include-dashboard false
soon joined 1 || fail "Ray's head did not start at $head:$RAY_PORT. See its output above."
for node in "${nodes[@]:1}"; do
    own="$(address "$node")"
    start "$node" "$own" worker "$head"
done
soon joined "${#nodes[@]}" ||
    fail "Only $count of ${#nodes[@]} nodes joined $head:$RAY_PORT. See their output above, and check that they reach it."

# In the background, so that the trap is heard.
scaling run "$study" --out "$out" --address "$head:$RAY_PORT" "$@" &
wait $!
