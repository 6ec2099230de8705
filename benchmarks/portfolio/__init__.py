"""The order in which `compare` tries methods, learned from stored predictions."""
