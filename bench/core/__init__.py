"""What every layer shares: errors, files, options, ids and random streams, and plot style."""
