"""Runs a model over many pairs: in batches, on several devices, or on the CPU kernel."""
