"""Extracting, checking, cleaning and whitening the regions' series."""
