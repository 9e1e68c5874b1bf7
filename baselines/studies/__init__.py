"""The experiments behind the published figures, run by `smd study`. Internal."""

__all__: list[str] = []
