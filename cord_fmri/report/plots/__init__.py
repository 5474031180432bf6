"""The public plots, which `cord_fmri.plotting` gathers."""
