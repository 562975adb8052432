"""A user's files, DataFrames and arrays, from bytes to examples: the only way in."""
