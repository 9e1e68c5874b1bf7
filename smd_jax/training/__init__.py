"""The loss, the step, the loop and the metrics."""
