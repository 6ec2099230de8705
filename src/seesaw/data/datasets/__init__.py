"""Graphs that come with Seesaw: the demo, and the benchmarks by name."""
