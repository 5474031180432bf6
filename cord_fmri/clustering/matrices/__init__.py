"""Correlation matrices: computing them, their edges, gaps and spectra."""
