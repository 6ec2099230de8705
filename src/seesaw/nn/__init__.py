"""Neural networks in torch, built from a prior, an aggregation, an objective and a batching."""
