"""The group level's work: cohorts, pooled results and statistics, from participant outputs."""
