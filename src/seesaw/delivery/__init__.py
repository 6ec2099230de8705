"""The model that `compare` delivers: calibrated, saved, and served."""
