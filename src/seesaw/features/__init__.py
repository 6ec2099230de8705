"""From a node table to an attribute matrix."""
