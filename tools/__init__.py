"""Checks of the project itself that are too slow for CI, or need upstream's source."""
