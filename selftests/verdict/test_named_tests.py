"""The test ids that the package names are those of the real suite."""

import ast
import functools

import pytest

from trtllm_gate.commands import doctor
from trtllm_gate.records.known_issues import matches
from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.storage.suite import suite_root
from trtllm_gate.verdict.successors import ROUTES

SUCCESSORS = [it for route in ROUTES for it in (route.successor, route.substitute) if it]
PATTERNS = {doctor._TEST, *(route.tests for route in ROUTES)}
PATTERNS |= {pattern for successor in SUCCESSORS for pattern in successor.tests}


@functools.cache
def ids_without_parameters():
    """Read from the source, since collecting the suite takes many seconds."""
    return [
        f"{path.relative_to(suite_root())}::{node.name}"
        for path in suite_root().glob("tests/*/test_*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
    ]


@pytest.mark.parametrize("pattern", sorted(PATTERNS))
def test_the_suite_has_it(pattern):
    assert any(matches(pattern, test) for test in ids_without_parameters())


def test_the_capabilities_exist():
    named = {name for route in ROUTES for name in (route.capability, *route.also)}
    named |= {successor.capability for successor in SUCCESSORS}
    assert named <= CAPABILITIES.keys()
