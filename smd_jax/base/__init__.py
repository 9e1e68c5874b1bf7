"""What every layer uses: the error for bad input, progress bars, and lazy or moved imports."""
