"""Pydra tasks, the workflows made of them, and their submission."""
