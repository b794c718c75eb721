"""The `run` and `check` commands, and the verdict. Nothing here needs pytest or torch."""
