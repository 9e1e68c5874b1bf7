"""What turns a text's tokens into the states that a model compares: vectors, or a transformer."""
