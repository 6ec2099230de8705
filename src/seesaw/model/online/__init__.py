"""A model together with data that grows, which answers for a few rows at a time."""
