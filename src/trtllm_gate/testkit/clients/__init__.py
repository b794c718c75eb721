"""One `Request`, one `Reply`, and a `Client` for each kind of runtime."""
