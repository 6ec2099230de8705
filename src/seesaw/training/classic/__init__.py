"""The methods outside the grid. Each has `fit`, and `apply` to use its weights again."""
