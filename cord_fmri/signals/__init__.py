"""From images to clean, whitened ROI series."""
