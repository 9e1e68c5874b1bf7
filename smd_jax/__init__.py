"""Compare two texts with models that learn how meaning moves between their tokens."""
