"""The grid in torch: priors, aggregations, objectives and batching."""
