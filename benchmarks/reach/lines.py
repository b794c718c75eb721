"""Marks the lines of a copy of a release, and records which of them each test runs.

A marked line sets a byte in a file that all of a worker's processes map. Unlike coverage.py's data,
that outlives a process which is killed, as runtimes often are. This module is a pytest plugin too.
"""

import ast
import json
import mmap
import os
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import pytest

PACKAGES = ("llmapi", "executor", "serve", "_torch/pyexecutor", "_torch/speculative")
LEFT_OUT = "serve/scripts"  # upstream's own benchmark clients
FOLDER_VARIABLE = "TRTLLM_GATE_REACH"
_MOST_LINES = 1 << 17
_MARKS = f"""
import mmap, os
name = os.path.join({{folder!r}}, os.environ.get("PYTEST_XDIST_WORKER", "probe") + ".marks")
with open(name, "a+b") as file:
    file.truncate({_MOST_LINES})
    reached = mmap.mmap(file.fileno(), {_MOST_LINES})
"""


class Line(NamedTuple):
    file: str  # under tensorrt_llm/
    function: str
    number: int


def copy_of(tree: Path, copy: Path) -> Path:
    """Its package is a copy, and all else is linked."""
    shutil.copytree(tree / "tensorrt_llm", copy / "tensorrt_llm")
    for entry in tree.iterdir():
        if entry.name != "tensorrt_llm":
            (copy / entry.name).symlink_to(entry)
    return copy


def mark(tree: Path, folder: Path) -> list[Line]:
    """Rewrites the tree's files. A line's place in the result is its byte in the marks."""
    package, lines = tree / "tensorrt_llm", []
    (package / "_marks.py").write_text(_MARKS.format(folder=str(folder)))
    for path in sorted(path for name in PACKAGES for path in (package / name).rglob("*.py")):
        if not (file := str(path.relative_to(package))).startswith(LEFT_OUT):
            module = ast.parse(path.read_bytes())
            for function, block in list(_blocks(module, "")):
                marked = []
                for statement in block:
                    if not _is_a_string(statement):
                        marked += ast.parse(f"_reached[{len(lines)}] = 1").body
                        lines.append(Line(file, function, statement.lineno))
                    marked.append(statement)
                block[:] = marked
            first = sum(_is_a_string(it) or _is_from_the_future(it) for it in module.body[:2])
            header = "from tensorrt_llm._marks import reached as _reached"
            module.body[first:first] = ast.parse(header).body
            path.write_text(ast.unparse(module))
    return lines


def _blocks(node: ast.AST, function: str) -> Iterator[tuple[str, list[ast.stmt]]]:
    """Each list of statements inside a function, with the outermost function's name and line."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        function = function or f"{node.name}:{node.lineno}"
    for part in ("body", "orelse", "finalbody"):
        if function and isinstance(block := getattr(node, part, None), list):
            yield function, block
    for child in ast.iter_child_nodes(node):
        yield from _blocks(child, function)


def _is_a_string(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_from_the_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, object, object]:
    """After each phase of a test, move the marks into the worker's journal."""
    worker = Path(os.environ[FOLDER_VARIABLE], os.environ["PYTEST_XDIST_WORKER"])
    with worker.with_suffix(".marks").open("r+b") as file, mmap.mmap(file.fileno(), 0) as marks:
        places, at = [], -1
        while (at := marks.find(b"\1", at + 1)) >= 0:
            places.append(at)
            marks[at] = 0
    with worker.with_suffix(".jsonl").open("a") as journal:
        print(json.dumps([item.nodeid, call.when, places]), file=journal)
    return (yield)
