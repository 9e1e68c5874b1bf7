"""Files that we own: atomic writes, versioned folders, the cache and downloads. Internal."""
