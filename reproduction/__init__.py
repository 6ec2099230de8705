"""The SEESAW paper's experiments: what was run, the stored results, and the page made of them."""
