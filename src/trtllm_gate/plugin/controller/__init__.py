"""What runs in pytest's own process, which never imports the runtime."""
