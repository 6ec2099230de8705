"""Content keys, the cache of steps, and atomic files."""
