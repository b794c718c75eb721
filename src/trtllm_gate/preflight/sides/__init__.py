"""Where a release comes from: a version, wheel, environment, source tree or run folder."""
