"""Sentences about results and methods."""
