"""The environment of a `source:` target: ours, with the few packages that its Python needs."""

import sys
from pathlib import Path

from trtllm_gate.runner.environments import store
from trtllm_gate.runner.environments.environment import Environment, InstallError
from trtllm_gate.runner.environments.interpreter import Interpreter, survey
from trtllm_gate.runner.environments.overlay import lay_over, resolve_around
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
    ours = survey(Path(sys.executable))
    key = {"target": f"source:{version_in(tree)}", "host": vars(ours), "requirements": wanted}
    return store.activated(store.ensure(cache, key, lambda folder: _make(folder, ours, wanted)))


def _make(folder: Path, ours: Interpreter, wanted: list[str]) -> None:
    print(f"trtllm-gate: installing what the release's Python needs in {folder}", file=sys.stderr)
    uv = Uv(folder, pip_settings())
    uv.create(ours.python)
    here = {f"{name}=={version}" for name, version in ours.distributions.items()}
    reused = {name: ours.distributions[name] for name in _REUSED if name in ours.distributions}
    # uv keeps the versions in its output file where it can, so only what must differ is installed.
    (folder / "plan.txt").write_text("\n".join(sorted(here)))
    plan = resolve_around(uv, folder, reused, wanted, "-o", "plan.txt")
    if new := [pin for pin in plan if pin not in here]:
        uv.pip("install", "--no-deps", "--compile-bytecode", *new)
    lay_over(folder, ours)
