"""The Python environments in which the suite runs. docs/environments.md is their manual."""
