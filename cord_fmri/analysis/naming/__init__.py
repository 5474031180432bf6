"""Names and colours for networks."""
