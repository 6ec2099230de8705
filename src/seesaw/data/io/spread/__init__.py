"""Reading edge lists onto a cluster, so that they never come together in one process."""
