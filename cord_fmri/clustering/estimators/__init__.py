"""scikit-learn faces of the algorithms, kept apart because scikit-learn is slow to import."""
