"""A keyword, flag or name was rejected. Whose it was decides what that says about the release.

One of the suite's is the suite's fault. One of the user's breaks the user's code, so it can block.
And the simulator rejects much that every release takes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.plugin.user_tests import is_own
from trtllm_gate.records.run import OWN_TESTS, SIMULATOR, Attempt, Problem, Runtime
from trtllm_gate.records.signatures import INPUT_REJECTED, NOT_IN_SIMULATOR
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.storage.suite import suite_root

_NAME_PATTERNS = (
    r"got invalid argument: (\w+)$",
    r"unexpected keyword argument '(\w+)'",
    r"(\w+)\n[E ]+Extra inputs are not permitted",
    r"(?:module 'tensorrt_llm[\w.]*|'[A-Z][\w.]*)'(?: object)? has no attribute '(\w+)'",
    r"cannot import name '(\w+)' from 'tensorrt_llm",
    r"No module named 'tensorrt_llm\.(?:\w+\.)*(\w+)'",
)
_NAME = re.compile("|".join(rf"(?<!\w){pattern}" for pattern in _NAME_PATTERNS), re.MULTILINE)
_FLAGS = re.compile(r"unrecognized arguments: (.*)")
_BINDING = re.compile(r"arguments\. The following(.{0,20000}?)Invoked with([^\n]*)", re.DOTALL)


def rejected_names(text: str) -> list[str]:
    names = ["".join(groups) for groups in _NAME.findall(text)]
    for line in _FLAGS.findall(text):
        names += re.findall(r"--\w[\w-]*", line)
    for signatures, call in _BINDING.findall(text):
        given = re.findall(r"\b(\w+)(?:=|: )", call.partition("kwargs")[2])
        names += [name for name in given if not _mentions(signatures, name)]
    return list(dict.fromkeys(names))


def with_blame(attempt: Attempt, log: str, item: pytest.Item, runtime: Runtime) -> Attempt:
    """Rename an `api-mismatch` that is the user's, or the simulator's."""
    names = rejected_names(f"{attempt.message}\n{log}")
    if reason := _lacking_in_simulator(names, runtime):
        return replace(attempt, signature=NOT_IN_SIMULATOR, message=f"{reason}\n{attempt.message}")
    texts = list(_users_texts(item))
    theirs = [name for name in names if any(_mentions(text, name) for text in texts)]
    if not theirs and is_own(item.config, item.path):
        # The user's code may take names from anywhere, so all are theirs that are not ours.
        theirs = [name for name in names if not _is_in_fixtures(name)]
        if not names:
            return replace(attempt, signature=INPUT_REJECTED)
    if not theirs:
        return attempt
    reason = f"version {runtime.version} rejects {', '.join(theirs)}, which you gave it"
    return replace(attempt, signature=INPUT_REJECTED, message=f"{reason}\n{attempt.message}")


def collection_problem(report: pytest.CollectReport, runtime: Runtime | None) -> Problem:
    text = report.longreprtext.strip()
    errors = "\n".join(line for line in text.splitlines() if line.startswith("E  "))
    last_line = text.rpartition("\n")[2]
    message, names = f"{report.nodeid} was not collected: {last_line}", rejected_names(errors)
    if reason := _lacking_in_simulator(names, runtime):
        return Problem("collection-error", f"{message}\n{reason}", NOT_IN_SIMULATOR)
    if names and report.nodeid.startswith(OWN_TESTS):
        return Problem("collection-error", message, INPUT_REJECTED)
    return Problem("collection-error", message)


def _lacking_in_simulator(names: list[str], runtime: Runtime | None) -> str | None:
    """A sentence about those names that the simulator rejects whichever release it imitates."""
    if runtime is None or runtime.kind != SIMULATOR:
        return None
    if not (lacking := [name for name in names if not _differs_by_dialect(name)]):
        return None
    return (
        f"the simulator has no {', '.join(lacking)}, which says nothing about TensorRT-LLM."
        " A source: target, such as source:1.0.0, runs a release's own code with no GPU"
    )


def _differs_by_dialect(name: str) -> bool:
    dialects = DIALECTS.values()
    if name.startswith("--"):
        return len({name[2:] in dialect.flags for dialect in dialects}) > 1
    for kind in {kind for dialect in dialects for kind in dialect.keywords}:
        if len({name in each.keywords[kind] for each in dialects if kind in each.keywords}) > 1:
            return True
    return False


def _users_texts(item: pytest.Item) -> Iterator[str]:
    """What the user wrote that went into this test."""
    params = getattr(getattr(item, "callspec", None), "params", {}).values()
    recipes = (getattr(param, "recipe", None) for param in params)
    paths = [recipe for recipe in recipes if isinstance(recipe, Path)]  # the suite's are names
    if is_own(item.config, item.path):
        paths.append(item.path)
    yield from (path.read_text(errors="replace") for path in paths if path.is_file())
    yield from (repr(deployment.settings) for deployment in USER_INPUTS.deployments)


def _is_in_fixtures(name: str) -> bool:
    files = (suite_root() / "fixtures").rglob("*.py")
    return any(_mentions(path.read_text(errors="replace"), name) for path in files)


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None
