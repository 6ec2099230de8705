"""Reading a graph with kinds of nodes and edges, columns on edges, or time."""
