"""Finding what an upgrade breaks from source alone."""
