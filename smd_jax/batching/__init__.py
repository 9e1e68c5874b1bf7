"""Tokenised pairs, and the padded batches that a model takes."""
