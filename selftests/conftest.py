import os

# Selftests run side by side, and torch's idle threads would spin on the other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# They start pytest hundreds of times, and each start would compile the plugin again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
