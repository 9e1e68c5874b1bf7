"""A model as files: its folder, its card, and its export."""
