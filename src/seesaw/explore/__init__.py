"""What can be said of a graph that has no labels yet."""
