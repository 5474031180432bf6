"""The group model: from a formula and covariates to corrected tests."""
