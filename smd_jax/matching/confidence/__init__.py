"""The probability that two rows are one thing, from the pair and from what the list shows."""
