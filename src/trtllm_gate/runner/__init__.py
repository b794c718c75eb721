"""Installs a target, starts pytest, repeats failures and measures speed."""
