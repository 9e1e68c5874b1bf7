"""Made-up lists whose copies are known, and the training of the confidence on them."""
