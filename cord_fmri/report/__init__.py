"""Figures and HTML pages, drawn from written derivatives."""
