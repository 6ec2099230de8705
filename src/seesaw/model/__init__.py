"""The delivered model: its parts, its folder, and serving new data with it."""
