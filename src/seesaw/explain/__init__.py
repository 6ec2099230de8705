"""Why a delivered model predicts what it does: take an input away, and ask the model again."""
