"""Measures that explain a result."""
