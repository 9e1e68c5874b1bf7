"""`match --overlap`: texts that share passages, found by their runs of words and with no model."""
