import gc
import os

import pytest

# Selftests run side by side, and torch's idle threads would spin on the other's core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# They start pytest hundreds of times, and each start would compile the plugin again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# torch and transformers are a million objects, which Python would search for garbage many times.
gc.set_threshold(100_000)


@pytest.fixture(scope="session", autouse=True)
def no_foreign_plugins():
    """Each pytest that a selftest starts would import hypothesis, anyio and their like."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        yield
