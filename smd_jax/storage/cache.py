"""Where downloads and other files that can be made again are kept."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """`SMD_CACHE_DIR`, or else the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("SMD_CACHE_DIR"):
        return Path(chosen).expanduser()
    import platformdirs

    return Path(platformdirs.user_cache_dir("smd-jax"))
