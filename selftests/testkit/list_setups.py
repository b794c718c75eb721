"""A pytest plugin that writes what each collected test starts and builds, for test_budget.py."""

import json
import os
from pathlib import Path

from trtllm_gate.testkit.setups import setup_of


def pytest_collection_finish(session):
    numbers, tests = {}, []
    for item in session.items:
        setup = setup_of(item)
        # With the fixture `engine`, the test starts a runtime that no other shares.
        shared = item.nodeid if setup and setup.runtime == "engine" else setup
        tests.append(
            {
                "id": item.nodeid,
                "needs": [name for mark in item.iter_markers("needs") for name in mark.args],
                "smoke": item.get_closest_marker("smoke") is not None,
                "setup": setup and numbers.setdefault(shared, len(numbers) + 1),
                "name": setup and setup.name,
                "runtime": setup and setup.runtime,
                "recipe": setup and setup.recipe,
            }
        )
    Path(os.environ["SETUPS_FILE"]).write_text(json.dumps(tests))
