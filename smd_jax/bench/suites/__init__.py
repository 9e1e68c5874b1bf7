"""One module for each kind of work. Each yields contests, and times nothing itself."""
