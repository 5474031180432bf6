"""Atlas tables and their descriptions."""
