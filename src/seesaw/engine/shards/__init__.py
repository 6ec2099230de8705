"""A graph that is too large for any one machine of a Ray cluster, spread over all of them."""
