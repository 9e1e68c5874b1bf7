"""The experiments behind the published figures, which `smd study` runs."""
