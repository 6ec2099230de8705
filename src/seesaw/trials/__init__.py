"""Steps chained into trials, their scores, and saved models."""
