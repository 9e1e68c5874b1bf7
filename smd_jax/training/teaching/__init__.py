"""Training with a teacher: more pairs from the user's texts, and a slower model's scores for them."""
