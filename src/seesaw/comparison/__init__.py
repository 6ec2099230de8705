"""Choosing the best method for one graph."""
