"""Tiny random models of any architecture, made from a `config.json`."""
