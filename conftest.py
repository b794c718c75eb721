"""The suite runs under the harness that docs/harness.md describes."""
