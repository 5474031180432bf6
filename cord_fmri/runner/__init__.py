"""A process a subject: resources, outdated results and batch systems."""
