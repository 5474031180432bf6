"""Finding runs, and naming, writing and reading derivatives."""
