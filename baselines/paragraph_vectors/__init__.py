"""Paragraph vectors (Le and Mikolov, 2014): PV-DM, trained by gensim and inferred in JAX."""
