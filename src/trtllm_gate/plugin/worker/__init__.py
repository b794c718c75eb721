"""What runs in the xdist workers, beside the runtime."""
