"""Which methods exist, and which settings they get."""
