"""The papers' experiments, on any graph."""
