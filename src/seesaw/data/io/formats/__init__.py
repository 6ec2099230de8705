"""Sources that hold a whole graph: graph files, and other libraries' objects."""
