"""Reading tables with keys, and the dated examples that ask a question of them."""
