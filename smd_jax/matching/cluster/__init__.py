"""Runs the steps of `matching` on a Dask cluster. Only a job with a scheduler imports it."""
