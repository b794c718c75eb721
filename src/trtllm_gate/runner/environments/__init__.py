"""The Python environments in which the suite runs."""
