"""The library's functions, and the objects that they return."""
