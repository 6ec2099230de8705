"""What each method is, as plain data."""
