"""Training with a teacher: more pairs from the user's texts, scored by a slower model."""
