"""From two run records and a policy to a verdict."""
