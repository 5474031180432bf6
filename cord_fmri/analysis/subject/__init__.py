"""One subject's analysis: fits, scores, measures and their files."""
