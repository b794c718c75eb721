"""The environment of a `source:` target: what the release's Python and the suite need, and no more.

A package that we have in a version that suits is borrowed. Our other packages stay out of sight,
since an old library that finds a new optional one often breaks on it.
"""

import sys
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement

from trtllm_gate.runner.environments import store
from trtllm_gate.runner.environments.borrowing import installed_for, lend
from trtllm_gate.runner.environments.environment import Environment, InstallError
from trtllm_gate.runner.environments.overlay import resolve_around
from trtllm_gate.runner.environments.uv import Uv
from trtllm_gate.standins.requirements import requirements
from trtllm_gate.storage.trees import source_tree, version_in
from trtllm_gate.targets import missing_packages
from trtllm_gate.util.pip_settings import pip_settings
from trtllm_gate.util.release_files import UnreachableError

# Gigabytes, so they are taken as they are, whatever a release was built for.
_REUSED = ("torch", "triton")


def for_source(origin: str, cache: Path) -> Environment:
    try:
        tree = source_tree(origin, cache)
    except UnreachableError as error:
        raise InstallError(str(error)) from error
    wanted = [*requirements(tree), *store.suite_requirements()]
    if not missing_packages(wanted):
        return Environment()
    ours = [*store.project_requirements(), *store.suite_requirements()]
    lendable = installed_for(ours)
    key = {
        "target": f"source:{version_in(tree)}",
        "python": [sys.prefix, sys.version],
        "lendable": sorted(map(_pin, lendable.items())),
        "requirements": wanted,
    }
    return store.activated(store.ensure(cache, key, lambda it: _make(it, lendable, wanted + ours)))


def _make(folder: Path, lendable: dict[str, Distribution], wanted: list[str]) -> None:
    print(f"trtllm-gate: installing what the release's Python needs in {folder}", file=sys.stderr)
    uv = Uv(folder, pip_settings())
    uv.create(sys.executable)
    here = set(map(_pin, lendable.items()))
    reused = {name: lendable[name].version for name in _REUSED if name in lendable}
    # uv keeps the versions in its output file where it can, so only what must differ is installed.
    (folder / "plan.txt").write_text("\n".join(sorted(here)))
    plan = resolve_around(uv, folder, reused, wanted, "-o", "plan.txt")
    new = [pin for pin in plan if pin not in here]
    if new:
        uv.pip("install", "--no-deps", "--compile-bytecode", *new)
    needed = {Requirement(pin).name for pin in plan} | installed_for(reused).keys()
    borrowed = needed - {Requirement(pin).name for pin in new}
    lend((lendable[name] for name in sorted(borrowed)), folder)


def _pin(named: tuple[str, Distribution]) -> str:
    return f"{named[0]}=={named[1].version}"
