#!/bin/sh
#SBATCH --job-name=mlx5ctl-fleet
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=60
#
# Tests every node against a few others, on every rail:
#   sbatch --nodes=64 fleet.sbatch [FLAG]...
# The job fails if there is a suspect.

# srun hands the token to every rank.
MLX5CTL_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
export MLX5CTL_TOKEN

# Without the first two flags, Slurm would end all ranks when it loses one.
srun --kill-on-bad-exit=0 --wait=0 --cpu-bind=none mlx5ctl fleet --pattern sample \
	--output "fleet-$SLURM_JOB_ID.json" --output "fleet-$SLURM_JOB_ID.html" "$@"
