"""Holds the suite and the simulator to upstream's source. docs/verification.md is its manual."""
