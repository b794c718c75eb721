"""Finding and reading the policy. A misspelt name is refused before any test runs."""

import argparse
import math
from collections.abc import Collection
from datetime import date, datetime
from pathlib import Path
from typing import Any

from trtllm_gate.records.perf import QUANTITIES
from trtllm_gate.records.releases import CAPABILITIES
from trtllm_gate.services.policy_table import find_policy_file, read_policy_table
from trtllm_gate.services.reader import read_services
from trtllm_gate.storage.suite import suite_areas, suite_issues
from trtllm_gate.util.errors import InputError, suggestion
from trtllm_gate.util.tomlfile import Types, check_table
from trtllm_gate.verdict.policy import EVERY_METRIC, Policy, Waiver

_WHY: Types = {"reason": str, "expires": (date, datetime, str)}


def find_policy(start: Path) -> Policy:
    """The nearest policy at or above `start`, within its git checkout."""
    return read_policy(path) if (path := find_policy_file(start)) else Policy()


def with_services(args: argparse.Namespace) -> list[str]:
    """A command's arguments for pytest, and the policy. A mistake in a service is refused now."""
    path = args.policy or find_policy_file(Path.cwd())
    if not (path and (read_policy(path).services or args.policy)):
        return list(args.pytest_args)
    read_services(path)
    return [f"--policy={path.absolute()}", *args.pytest_args]


def read_policy(path: Path) -> Policy:
    table = read_policy_table(path)
    known = set(suite_areas())
    areas = _names(table, "areas", known, path)
    if "areas" in table and not areas:
        raise InputError(f"{path}: 'areas' is empty; leave it out to rely on every area")
    waivers = enumerate(table.get("waiver", []), start=1)
    return Policy(
        source=str(path),
        areas=areas,
        other_areas=tuple(sorted(known - set(areas))) if areas else (),
        require=_names(table, "require", {*suite_issues(), *CAPABILITIES}, path),
        known_issues=suite_issues(),
        strict=table.get("strict", False),
        services=tuple(table.get("service", ())),
        accept=_names(table, "accept", CAPABILITIES, path),
        thresholds=_thresholds(table.get("thresholds", {}), f"{path}: thresholds"),
        waivers=tuple(_waiver(entry, f"{path}: waiver {number}") for number, entry in waivers),
    )


def percent(value: object, where: str) -> float:
    """10 or "10%". A bare 0.1 could mean either 0.1% or 10%."""
    text = str(value).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f'{where} must be a percentage, such as 10 or "10%", not {value!r}')
    if 0 < number < 1 and not text.endswith("%"):
        raise InputError(f'{where}: {text} is ambiguous; write "{text}%" or "{number * 100:g}%"')
    return number


def _names(table: dict[str, Any], key: str, known: Collection[str], path: Path) -> tuple[str, ...]:
    for name in table.get(key, []):
        if not isinstance(name, str) or name not in known:
            raise InputError(
                f"{path}: {key}: unknown name {name!r}. {suggestion(str(name), known)}"
            )
    return tuple(dict.fromkeys(table.get(key, [])))


def _thresholds(table: dict[str, Any], where: str) -> dict[str, float]:
    check_table(table, where, {}, dict.fromkeys((EVERY_METRIC, *QUANTITIES), (int, float, str)))
    return {metric: percent(value, f"{where}: {metric}") for metric, value in table.items()}


def _waiver(table: object, where: str) -> Waiver:
    if not isinstance(table, dict):
        raise InputError(f"{where}: must be a [[waiver]] table")
    if "issue" in table:
        check_table(table, where, {"issue": str, **_WHY}, {"test": str})
    else:
        check_table(table, where, {"test": str, "signature": str, **_WHY}, {"issue": str})
    texts = {key: value.strip() for key, value in table.items() if key != "expires"}
    if empty := [key for key, text in texts.items() if not text]:
        raise InputError(f"{where}: {empty[0]!r} is empty")
    if (issue := texts.get("issue")) and issue not in suite_issues():
        raise InputError(f"{where}: unknown issue {issue!r}. {suggestion(issue, suite_issues())}")
    return Waiver(**{"test": "*", "signature": "", **texts}, expires=_day(table["expires"], where))


def _day(value: date | str, where: str) -> date:
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError as error:
        raise InputError(f"{where}: 'expires' must be YYYY-MM-DD, not {value!r}") from error
