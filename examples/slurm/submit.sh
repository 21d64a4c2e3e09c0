#!/usr/bin/env bash
# Runs a manifest as a Slurm job array, waits, and merges the shards into DIR/receipt. It exits as "qualify merge" does.
#
#   submit.sh SHARDS DIR [flags of "qualify run"...]
#
# Run it in the project. The nodes must see the project, DIR and qualify under the same paths as this machine.
# DIR must be new, and outside the project. Choose a partition or an account with SBATCH_PARTITION or SBATCH_ACCOUNT.
set -euo pipefail
shopt -s nullglob

[[ $# -ge 2 && $1 =~ ^[1-9][0-9]*$ ]] || { echo 'usage: submit.sh SHARDS DIR [flags of "qualify run"...]' >&2; exit 2; }
count=$1
mkdir -p -- "$(dirname -- "$2")"
mkdir -m 700 -- "$2" || exit 2
dir=$(realpath -- "$2")
shift 2

# Slurm's logs would land in the project, as untracked files among the sources. In their name, % is special.
# The array's exit code decides nothing: a task that was lost or cancelled shows as a missing shard.
sbatch --wait --array="1-$count" --output="${dir//%/%%}/shard-%a.log" "$(dirname -- "$0")/shard.sbatch" "$count" "$dir" "$@" ||
  echo "submit.sh: not every shard passed; the logs are in $dir" >&2

shards=()
for sums in "$dir"/shard-*/SHA256SUMS; do shards+=("${sums%/*}"); done
[ ${#shards[@]} -gt 0 ] || { echo "submit.sh: no shard left a receipt" >&2; exit 2; }
exec qualify merge --output-dir "$dir/receipt" "${shards[@]}"
