"""Reading a release's API from its source, a module at a time and only when asked."""
