"""Where a release's files come from: a folder, a wheel, an environment or an index."""
