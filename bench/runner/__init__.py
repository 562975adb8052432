"""Turning a grid into trials, and running those on local devices or a Ray cluster."""
