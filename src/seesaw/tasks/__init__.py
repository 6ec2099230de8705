"""What is predicted: splits and metrics."""
