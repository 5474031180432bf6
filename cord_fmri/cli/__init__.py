"""The commands: arguments, progress and exit status."""
