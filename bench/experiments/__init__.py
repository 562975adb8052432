"""The shipped experiments: one TOML file for each table and figure of the two papers."""
