"""Speed and memory, measured against the loop that PU papers ship."""
