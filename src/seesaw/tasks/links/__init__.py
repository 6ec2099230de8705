"""The questions about links: is this pair linked, what ranks first, and what happens next."""
