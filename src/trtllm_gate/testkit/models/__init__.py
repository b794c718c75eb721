"""Tiny and trained models, their inputs and their float32 references."""
