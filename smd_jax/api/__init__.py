"""What most users call: `PairModel`, the untrained scorers, the estimators and `evaluate`."""
