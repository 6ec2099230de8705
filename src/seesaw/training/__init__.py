"""Turning a recipe and data into vectors and weights."""
