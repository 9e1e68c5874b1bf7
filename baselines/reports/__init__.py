"""What a comparison is written as: tables, submission files and plots. Internal."""

__all__: list[str] = []
