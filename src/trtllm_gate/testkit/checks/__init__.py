"""Checkers, which are pure functions of what a runtime returned."""
