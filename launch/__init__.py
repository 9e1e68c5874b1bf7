"""One thin absl launcher for each `smd` command."""
