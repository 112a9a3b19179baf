"""Hands runs and models to MLflow, which is an extra."""
