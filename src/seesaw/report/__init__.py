"""Results as pages, figures and files."""
