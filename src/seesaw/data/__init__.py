"""Graphs, their columns, and under `io` their readers and writers."""
