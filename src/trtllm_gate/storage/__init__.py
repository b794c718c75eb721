"""The cache, output folders, and where the suite's files are."""
