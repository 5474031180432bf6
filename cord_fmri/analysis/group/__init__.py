"""The cohort: its members, template, pooled fits and reliabilities."""
