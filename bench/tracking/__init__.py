"""The MLflow mirror. The store is the truth; the mirror can always be rebuilt from it."""
