"""One module for each kind of work. Each yields comparisons, and times nothing itself."""
