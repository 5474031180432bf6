"""The subject's and the group's HTML pages."""
