"""Streams a large corpus: reading it, sharing it among cores, and counting its words. Internal."""
