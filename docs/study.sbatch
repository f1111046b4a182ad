#!/bin/bash
#SBATCH --job-name=lotinterp
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=64G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# In an array of 8, each task does one shard. Outside an array, the job does what is left and writes the report.
# The count is written out, so that one task can be submitted again by itself.
# With exec, Slurm's SIGTERM reaches lotinterp, which saves its finished work.
exec lotinterp run "$@" ${SLURM_ARRAY_TASK_ID:+--shard "$SLURM_ARRAY_TASK_ID/8"}
