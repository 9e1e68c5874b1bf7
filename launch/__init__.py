"""One thin absl launcher for each `smd` command."""

__all__: list[str] = []
