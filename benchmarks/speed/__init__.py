"""Seesaw and other tools on the same work, in the same run."""
