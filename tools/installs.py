"""Install each tree's real requirements as `trtllm-gate check` would, and import what it imports.

The release itself is an empty stand-in wheel, since the index has only stubs of the real one.
"""

import argparse
import ast
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from trtllm_gate.runner.environments.environment import InstallError
from trtllm_gate.runner.environments.release import for_wheel
from trtllm_gate.storage.cache import cache_root
from trtllm_gate.storage.trees import version_in
from trtllm_gate.util.errors import ExitStatus

PACKAGE = "tensorrt_llm"
# Its libraries are on NVIDIA's index alone.
NOT_ON_THE_INDEX = ("tensorrt",)

# Runs in the new environment.
_IMPORT_EACH = """
import sys, traceback
failed = 0
for statement in sys.stdin.read().splitlines():
    try:
        exec(statement, {})
    except Exception as error:
        failed += 1
        print(f"  {statement}: {traceback.format_exception_only(error)[-1].strip()}")
sys.exit(bool(failed))
"""


def main() -> ExitStatus:
    parser = argparse.ArgumentParser(prog="tox -e installs --", description=__doc__)
    parser.add_argument("trees", metavar="TREE", nargs="+", type=Path)
    text = "a requirement that this machine cannot fetch or load; its imports are left out too"
    parser.add_argument("--without", action="append", default=[], metavar="NAME", help=text)
    args = parser.parse_args()
    works = [check(tree, [*NOT_ON_THE_INDEX, *args.without]) for tree in args.trees]
    return ExitStatus.PASS if all(works) else ExitStatus.BLOCKED


def check(tree: Path, without: list[str]) -> bool:
    version = version_in(tree)
    requirements = [it for it in requirements_of(tree) if it.name not in without]
    with tempfile.TemporaryDirectory() as folder:
        wheel = _stand_in(Path(folder), str(version), requirements)
        try:
            environment = for_wheel(wheel, cache_root())
        except InstallError as error:
            print(f"{version} does not install: {error}")
            return False
    left_out = {name.replace("-", "_") for name in without}
    statements = sorted({line for top, line in foreign_imports(tree) if top not in left_out})
    print(f"{version}: {len(requirements)} requirements installed", flush=True)
    done = subprocess.run(
        [environment.python, "-c", _IMPORT_EACH],
        input="\n".join(statements),
        text=True,
        env=os.environ | environment.variables,
    )
    print(f"{version}: {'not all' if done.returncode else 'all'} of {len(statements)} imports work")
    return not done.returncode


def requirements_of(tree: Path) -> list[Requirement]:
    lines = (line.partition("#")[0].strip() for line in (tree / "requirements.txt").open())
    return [Requirement(line) for line in lines if line and not line.startswith("-")]


def foreign_imports(tree: Path) -> Iterator[tuple[str, str]]:
    """The package and the statement, for each third-party import that `import tensorrt_llm` runs.

    Only those at the top level of a module count. One under `try` or `if` may be optional.
    """
    pending, seen = [PACKAGE], set()
    while pending:
        module = pending.pop()
        if module in seen or (path := _file_of(tree, module)) is None:
            continue
        seen.add(module)
        pending.append(module.rpartition(".")[0] or PACKAGE)
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        for imported, name in _top_level_imports(path, package):
            top = imported.partition(".")[0]
            if top == PACKAGE:
                pending += [imported, f"{imported}.{name}"] if name else [imported]
            elif top not in sys.stdlib_module_names and not (tree / top).is_dir():
                yield top, f"from {imported} import {name}" if name else f"import {imported}"


def _top_level_imports(path: Path, package: str) -> Iterator[tuple[str, str]]:
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = package.rsplit(".", node.level - 1)[0] if node.level else None
            module = ".".join(filter(None, [parent, node.module]))
            yield from ((module, alias.name) for alias in node.names)


def _file_of(tree: Path, module: str) -> Path | None:
    stem = tree.joinpath(*module.split("."))
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)


def _stand_in(folder: Path, version: str, requirements: list[Requirement]) -> Path:
    """For the Pythons that real wheels are built for. Its bytes are the same each time."""
    stem = f"{PACKAGE}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {PACKAGE}", f"Version: {version}"]
    files = {
        "METADATA": [*metadata, *(f"Requires-Dist: {it}" for it in requirements)],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true"],
        "RECORD": [],
    }
    path = folder / f"{stem}-cp310.cp312-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, lines in files.items():
            wheel.writestr(zipfile.ZipInfo(f"{stem}.dist-info/{name}"), "\n".join([*lines, ""]))
    return path


if __name__ == "__main__":
    sys.exit(main())
