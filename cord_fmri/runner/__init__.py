"""Running subjects and the group in worker processes, within the CPUs and memory allowed."""
