#!/usr/bin/env bash
# One task of the array that submit.sh starts: shard.sbatch SHARDS DIR [flags of "qualify run"...]
# Set the resources for your checks here.
#SBATCH --job-name=qualify
#SBATCH --nodes=1
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
# A task that started again would find its output folder taken.
#SBATCH --no-requeue
# Before the time is up, qualify stops its checks and writes a receipt that says so.
#SBATCH --signal=B:TERM@60

exec qualify run --shard "$SLURM_ARRAY_TASK_ID/$1" --output-dir "$2/shard-$SLURM_ARRAY_TASK_ID" "${@:3}"
