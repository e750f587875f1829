"""Tag recommenders."""
