"""Reading the `[service.NAME]` tables of a policy, and the files that they name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trtllm_gate.services.command import OPTIONS_FLAGS, Flag, ServeCommand, parse_command
from trtllm_gate.services.options_file import read_options
from trtllm_gate.services.policy_table import read_policy_table
from trtllm_gate.services.ranges import EVERY_VERSION, check_ranges
from trtllm_gate.services.service import Deployment, EngineService, ServerService, Service
from trtllm_gate.services.traffic import read_traffic
from trtllm_gate.util.errors import InputError, suggestion
from trtllm_gate.util.redact import hide
from trtllm_gate.util.tomlfile import Types, check_table

_SERVER: Types = {"serve": (str, list, dict), "requests": str, "weights": str, "model": str}
_ENGINE: Types = {"recipe": (str, dict), "model": str, "audio": str}
_NAME_FILES = ("chat_template", "tokenizer", "custom_module_dirs")
_WEIGHTS = ("tiny", "real")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def read_services(policy: Path) -> list[Service]:
    """Paths are relative to the policy. A mistake is an InputError that names the service."""
    tables = read_policy_table(policy).get("service", {})
    return [_service(name, table, policy) for name, table in tables.items()]


def deployment_of_options(path: Path) -> Deployment:
    """For `--llm-options`: a command with no flag but this file, on the suite's own model."""
    flag = Flag(OPTIONS_FLAGS[0], str(path))
    command = ServeCommand("", (flag,))
    return _without_leaks(Deployment(command, "", read_options(path), {flag.name: path}))


def _service(name: str, table: object, policy: Path) -> Service:
    where, folder = f"{policy}: service.{name}", policy.absolute().parent
    if not isinstance(table, dict) or name in ("serve", "recipe"):
        raise InputError(f"{policy}: {name!r} must be in a table with a name, as [service.chat]")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise InputError(f"{where}: a name has at most 40 ASCII letters, digits, '_' and '-'")
    check_table(table, where, {}, {**_SERVER, **_ENGINE})
    if ("serve" in table) == ("recipe" in table):
        raise InputError(f"{where}: give either `serve`, for a server, or `recipe`, for engines")
    kind, keys = ("serve", _SERVER) if "serve" in table else ("recipe", _ENGINE)
    if stray := [key for key in table if key not in keys]:
        raise InputError(f"{where}: {stray[0]!r} does not go with {kind!r}")
    if empty := [key for key, value in table.items() if not value]:
        raise InputError(f"{where}: {empty[0]!r} is empty")
    with _blamed_on(where):
        return (_server if kind == "serve" else _engines)(name, table, folder)


def _server(name: str, table: dict[str, Any], folder: Path) -> ServerService:
    if (weights := table.get("weights", "tiny")) not in _WEIGHTS:
        raise InputError(f"weights: unknown value {weights!r}. {suggestion(weights, _WEIGHTS)}")
    deployments = {}
    for versions, pasted in _by_range(table, "serve").items():
        with _blamed_on(f'serve."{versions}"' if versions else "serve"):
            deployments[versions] = _deployment(pasted, table.get("model"), folder)
    traffic = read_traffic(_path(folder, table["requests"])) if "requests" in table else None
    return ServerService(name, deployments, traffic, real_weights=weights == "real")


def _deployment(pasted: object, model: str | None, folder: Path) -> Deployment:
    is_words = isinstance(pasted, list) and all(type(it) in (str, int, float) for it in pasted)
    if isinstance(pasted, list) and is_words:
        command = parse_command([str(word) for word in pasted])
    elif isinstance(pasted, str):
        command = parse_command(pasted)
    else:
        raise InputError("a command is a string, or a list of words")
    files: dict[str, Any] = {}
    options: dict[str, Any] = {}
    for flag in command.flags:
        if flag.name in OPTIONS_FLAGS:
            if not (path := _deployed(folder, flag.value or "")):
                raise InputError(f"--{flag.name}: there is no {flag.value!r} in {folder}")
            files = {name: it for name, it in files.items() if name not in OPTIONS_FLAGS}
            files[flag.name], options = path, read_options(path)
        elif flag.name in _NAME_FILES and flag.value:
            if path := _deployed(folder, flag.value):
                files[flag.name] = path
            elif flag.name == "chat_template" and "{" not in flag.value:
                raise InputError(f"--chat_template: there is no {flag.value!r} in {folder}")
    return _without_leaks(
        Deployment(command, _model(folder, model or command.model), options, files)
    )


def _without_leaks(deployment: Deployment) -> Deployment:
    hide([deployment.settings, {"env": dict(deployment.command.variables)}])
    return deployment


def _engines(name: str, table: dict[str, Any], folder: Path) -> EngineService:
    recipes = {}
    for versions, written in _by_range(table, "recipe").items():
        if not (isinstance(written, str) and _path(folder, written).is_file()):
            raise InputError(f"recipe: there is no file {written!r} in {folder}")
        recipes[versions] = _path(folder, written)
    audio = _path(folder, table["audio"]) if "audio" in table else None
    if audio and not audio.is_dir():
        raise InputError(f"audio: there is no folder {table['audio']!r} in {folder}")
    model = _model(folder, table["model"]) if "model" in table else ""
    return EngineService(name, recipes, model, audio)


def _by_range(table: dict[str, Any], key: str) -> dict[str, object]:
    if not isinstance(table[key], dict):
        return {EVERY_VERSION: table[key]}
    check_ranges(table[key], key)
    return dict(table[key])


def _model(folder: Path, written: str) -> str:
    if path := _deployed(folder, written):
        return str(path)
    if _HUB_ID.fullmatch(written):
        return written
    advice = "name its folder or its Hugging Face id with `model = ...`"
    raise InputError(f"the model {written!r} is not in {folder}; {advice}")


def _path(folder: Path, written: str) -> Path:
    return folder / (Path(written).expanduser() if written.startswith("~/") else written)


def _deployed(folder: Path, written: str) -> Path | None:
    """An absolute path may be one inside a container, so its end is also looked for in `folder`."""
    parts = Path(written).parts if written.startswith("/") else ()
    tails = [folder.joinpath(*parts[start:]) for start in range(1, len(parts))]
    try:
        return next(
            (it for it in (_path(folder, written), *tails) if written and it.exists()), None
        )
    except OSError:  # such as a template that is too long to be a file's name
        return None


@contextmanager
def _blamed_on(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
