"""Tiny random models that take images as well as text."""
