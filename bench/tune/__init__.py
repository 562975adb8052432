"""Optuna studies over the ranges that methods declare, run as ordinary jobs."""
