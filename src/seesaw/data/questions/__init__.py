"""What is asked of a database, the examples that answer it, and what they must not read."""
