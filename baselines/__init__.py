"""The ten STS systems."""
