"""Lends single packages of this interpreter to another environment, which sees none of the rest."""

import importlib.metadata
from collections.abc import Iterable
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def installed_for(requirements: Iterable[str]) -> dict[str, Distribution]:
    """What this interpreter has under those names, and all that they require, by name."""
    found: dict[str, Distribution] = {}
    pending, seen = [(line, "") for line in requirements], set()
    while pending:
        line, asked_extra = pending.pop()
        requirement = Requirement(line)
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_extra}):
            continue
        name = canonicalize_name(requirement.name)
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen and (distribution := _lendable(name)):
                seen.add((name, extra))
                found[name] = distribution
                pending += [(each, extra) for each in distribution.requires or []]
    return found


def _lendable(name: str) -> Distribution | None:
    """One that does not list its files cannot be told from its neighbours."""
    distribution = next(iter(importlib.metadata.distributions(name=name)), None)
    return distribution if distribution and distribution.read_text("RECORD") else None


def lend(distributions: Iterable[Distribution], environment: Path) -> None:
    """Link to them from a folder of its own, so that no installer writes through a link."""
    folder = environment / "borrowed"
    folder.mkdir()
    tops = {
        file.parts[0]: distribution
        for distribution in distributions
        for file in distribution.files or []
        if file.parts[0] not in ("..", "/", "__pycache__")
    }
    for name, distribution in tops.items():
        (folder / name).symlink_to(str(distribution.locate_file(name)))
    (site,) = environment.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(f"import site; site.addsitedir({str(folder)!a})\n")
