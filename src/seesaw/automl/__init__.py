"""Choosing the best method for one graph, and saying why it is the best."""
