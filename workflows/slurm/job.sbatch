#!/bin/bash
#SBATCH --nodes=1
#SBATCH --cpus-per-task=1
#SBATCH --time=30
# One element of the array, or the group level. `submit`, beside this file, gives the arguments.
set -euo pipefail
kind=$1 program=$2 logs=$3 elements=$4 group=$5 bids=$6 out=$7 level=$8
shift 8

name=group
if [[ $level == participant ]]; then
    element=${SLURM_ARRAY_TASK_ID:-$((SGE_TASK_ID - 1))}
    name=element-$element
    mapfile -t subjects < <(awk -v n="$elements" -v k="$element" '(NR - 1) % n == k' "$logs/subjects.txt")
    set -- "$@" --participant-label "${subjects[@]}"
fi
[[ -n ${SLURM_JOB_ID:-} ]] || exec >"$logs/$name.txt" 2>&1
if [[ $level == group && $group == all ]]; then
    finished=$(find "$logs" -name 'element-*.done' | wc -l)
    ((finished == elements)) || { echo "Not run: only $finished of $elements elements succeeded." && exit 1; }
fi

command=("$program")
if [[ $kind == image ]]; then
    # --cleanenv keeps the host's libraries out, and the scheduler's variables, so these go by name.
    command=("$(command -v apptainer || echo singularity)" run --cleanenv)
    for limit in SLURM_{JOB_ID,CPUS_PER_TASK,CPUS_ON_NODE,MEM_PER_NODE,MEM_PER_CPU} JOB_ID NSLOTS; do
        [[ -z ${!limit:-} ]] || command+=(--env "$limit=${!limit}")
    done
    input=$bids
    [[ -d $input ]] || input=$(dirname "$input") # a scan list's paths start from its folder
    # Paths are the same inside and out, so that runs with and without the image resume each other.
    command+=(--bind "$input:$input:ro" --bind "$out:$out" "$program")
fi
"${command[@]}" "$bids" "$out" "$level" "$@"
touch "$logs/$name.done"
