"""From a user's positives and unknowns to a prior, a chosen method and a score per row."""
