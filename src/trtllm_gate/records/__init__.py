"""The data that is stored: runs, speed samples, known issues, signatures and releases."""
