"""Recipes, and building engines from them."""
