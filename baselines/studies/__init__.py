"""The experiments behind the published figures, run by `smd study`. Internal."""
