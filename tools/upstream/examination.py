"""All checks of one tree. It imports the tree, so each tree needs a process of its own."""

import importlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tools.upstream.check import Problem, Result
from tools.upstream.checkpoints import check_checkpoints
from tools.upstream.converter import check_converter
from tools.upstream.dialect import check_dialect
from tools.upstream.importer import import_tree
from tools.upstream.names import check_names
from tools.upstream.recipes import Builds
from tools.upstream.rejection import rejection
from tools.upstream.replay import check_arguments, check_compat, skip_model_loading
from tools.upstream.source import Source
from tools.upstream.surface import surface_of
from tools.upstream.tree import Tree
from tools.upstream.uses import Use, reachable
from trtllm_gate.preflight import load_api
from trtllm_gate.simulator.dialects import DIALECTS
from trtllm_gate.testkit.models.checkpoints.whisper import Era


def examine(tree: Tree, uses: list[Use], log: Path) -> list[Result]:
    """Whatever the tree prints goes to `log`."""
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    with tempfile.TemporaryDirectory() as scratch:
        return list(_results(tree, uses, Path(scratch)))


def _results(tree: Tree, uses: list[Use], scratch: Path) -> Iterator[Result]:
    source = Source(load_api(tree.path))
    if tree.has_own_dialect:
        yield check_dialect(source, surface_of(tree.dialect), uses)
    if reason := rejection(lambda: import_tree(tree.path, source.api)):
        title = "the tree's Python, which needs the packages of `tox -e upstream`"
        yield Result(title, 0, [Problem(str(tree.path), reason, certain=False)])
    else:
        yield from _with_python(tree, source, uses, scratch)


def _with_python(tree: Tree, source: Source, uses: list[Use], scratch: Path) -> Iterator[Result]:
    trtllm, compat = map(importlib.import_module, ("tensorrt_llm", "trtllm_gate.testkit.compat"))
    capabilities, builds = compat.capabilities(), Builds(trtllm, scratch)
    lacking = ", ".join(sorted({need for use in uses for need in use.needs} - capabilities))
    uses = reachable(uses, capabilities)
    names = check_names(source, uses, tree.has_own_dialect)
    yield replace(names, title=f"{names.title}, but for tests of {lacking}") if lacking else names
    if "trtllm-build" in capabilities:
        era: Era = "0.x" if DIALECTS[tree.dialect].old_whisper_names else "1.x"
        yield check_checkpoints(trtllm, era)
        yield check_converter(tree.path, era)
        yield builds.check()
    skip_model_loading(trtllm.LLM, compat.tensorrt_llm_class())
    yield check_arguments(uses, builds.model, tree.has_own_dialect)
    yield check_compat(uses, builds.model, tree.has_own_dialect)
