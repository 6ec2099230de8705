"""A model that works online, behind HTTP."""
