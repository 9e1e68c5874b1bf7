"""Streams a large corpus: reading it, sharing it among cores, and counting its words. Internal."""

__all__: list[str] = []
