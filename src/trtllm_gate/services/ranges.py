"""Ranges of versions, such as `<1.1` and `>=1.1`, that choose a service's command or recipe."""

import re
from collections.abc import Iterable, Iterator
from itertools import combinations

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from trtllm_gate.util.errors import InputError

EVERY_VERSION = ""

_FINAL_BOUND = re.compile(r"(>=|<)\s*([\d.]+)\s*(?=,|$)")


def covers(versions: str, version: str) -> bool:
    """Whether the range `versions` holds `version`.

    PEP 440 puts 1.1.0rc3 in neither `<1.1` nor `>=1.1`. Here it is in the second.
    """
    try:
        return versions == EVERY_VERSION or _holds(_specifiers(versions), Version(version))
    except InvalidVersion:
        return False


def check_ranges(ranges: Iterable[str], where: str) -> None:
    """Refuse what is no range, a range with no version in it, and ranges that overlap."""
    parsed = {}
    for versions in ranges:
        try:
            parsed[versions] = _specifiers(versions)
        except InvalidSpecifier:
            advice = 'write one in quotes, as in "<1.1" or ">=1.1,<1.3"'
            raise InputError(f"{where}: {versions!r} is no range of versions; {advice}") from None
    landmarks = sorted({each for it in parsed.values() for each in _landmarks(it)} | {Version("0")})
    held = {name: [it for it in landmarks if _holds(parsed[name], it)] for name in parsed}
    for name, versions_held in held.items():
        if not versions_held:
            raise InputError(f"{where}: no version is in the range {name!r}")
    for one, other in combinations(held, 2):
        if shared := [version for version in held[one] if version in held[other]]:
            example = min(shared, key=lambda version: len(str(version)))
            raise InputError(f"{where}: {one!r} and {other!r} overlap: both hold {example}")


def _specifiers(versions: str) -> SpecifierSet:
    """A bare version, such as "1.0.0" or "1.0.*", stands for itself."""
    if re.fullmatch(r"\d+\.\S+", versions):
        versions = f"=={versions}"
    return SpecifierSet(_FINAL_BOUND.sub(r"\1\2.dev0", versions))


def _holds(specifiers: SpecifierSet, version: Version) -> bool:
    """A post-release, such as 1.2.0rc6.post3, goes with its release unless the range names one."""
    if version.is_postrelease and "post" not in str(specifiers):
        version = Version(version.public.partition(".post")[0])
    return specifiers.contains(version, prereleases=True)


def _landmarks(specifiers: SpecifierSet) -> Iterator[Version]:
    """The versions at and just after each bound. If two ranges overlap, they do at one of these."""
    for specifier in specifiers:
        bound = Version(specifier.version.removesuffix(".*"))
        major, minor, micro = bound.major, bound.minor, bound.micro
        yield bound
        yield Version(bound.base_version)
        yield Version(f"{major}.{minor}.{micro + 1}")
        yield Version(f"{major}.{minor + 1}")
        if bound.pre:
            yield Version(f"{bound.base_version}{bound.pre[0]}{bound.pre[1] + 1}")
