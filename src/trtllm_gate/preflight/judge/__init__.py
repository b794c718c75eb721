"""Trying each use on both releases. What only the candidate rejects is breaking."""
