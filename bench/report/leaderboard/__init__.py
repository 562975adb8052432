"""Leaderboards: the methods that share enough tasks, ranked across those tasks."""
