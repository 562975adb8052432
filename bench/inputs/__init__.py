"""A user's own tables and image folders, as labels and a matrix of features."""
