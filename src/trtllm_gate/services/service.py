"""What a service is: a server's command or a recipe for each range of versions, and its inputs."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from trtllm_gate.services.command import ADDRESS_FLAGS, OPTIONS_FLAGS, Flag, ServeCommand
from trtllm_gate.services.options_file import PARALLEL_SIZES
from trtllm_gate.services.ranges import covers
from trtllm_gate.services.traffic import Traffic

Choice = TypeVar("Choice")

_PLACES = (*ADDRESS_FLAGS, *OPTIONS_FLAGS)
_OFF = ("none", "false", "0", "")
# The flags whose names differ from those of the keys that they set.
_KEY_OF_FLAG = {
    "tp_size": "tensor_parallel_size",
    "pp_size": "pipeline_parallel_size",
    "cp_size": "context_parallel_size",
    "ep_size": "moe_expert_parallel_size",
    "kv_cache_free_gpu_memory_fraction": "free_gpu_memory_fraction",
}


def key_of(flag: str) -> str:
    name = flag.replace("-", "_")
    return _KEY_OF_FLAG.get(name, name)


@dataclass(frozen=True)
class Deployment:
    """One way to start the server: a command, and the files that it names."""

    command: ServeCommand
    model: str
    """A folder, by its absolute path, or a Hugging Face id."""
    options: dict[str, Any] = field(default_factory=dict)
    """The values in its YAML file. Upstream changes what it is given, so hand it a deep copy."""
    files: dict[str, Path] = field(default_factory=dict)
    """By the flag that names each one."""

    @property
    def options_file(self) -> Path | None:
        return next((self.files[flag] for flag in OPTIONS_FLAGS if flag in self.files), None)

    @property
    def flags(self) -> list[Flag]:
        """Without the address and the YAML file, and with other files by their absolute paths."""
        return [
            Flag(flag.name, str(self.files[flag.name])) if flag.name in self.files else flag
            for flag in self.command.flags
            if flag.name not in _PLACES
        ]

    @property
    def settings(self) -> dict[str, Any]:
        """Flags and keys alike, by the key's name. A flag with no value is True."""
        values = {key_of(it.name): True if it.value is None else it.value for it in self.flags}
        return values | self.options

    @property
    def gpus(self) -> int:
        sizes = (str(self.settings.get(name, 1)) for name in PARALLEL_SIZES)
        return math.prod(int(size) for size in sizes if size.isdecimal())

    @property
    def digest(self) -> str:
        """The same whatever the files' comments, layout and folder, and the order of keys."""
        template = self.files.get("chat_template")
        flags = [it.words for it in self.command.flags if it.name not in _PLACES]
        given = [self.command.model, flags, self.command.variables, self.options]
        return _digest([*given, template and template.read_bytes()])

    def sets(self, setting: str) -> bool:
        """`setting` names a flag or a key, as in `tool_parser` or `tool_parser=qwen3`."""
        name, _, wanted = setting.partition("=")
        value = self.settings.get(name)
        return str(value) == wanted if wanted else str(value).lower() not in _OFF


@dataclass(frozen=True)
class ServerService:
    name: str
    deployments: dict[str, Deployment]
    """By range of versions."""
    traffic: Traffic | None = None
    real_weights: bool = False

    @property
    def by_range(self) -> Mapping[str, object]:
        return self.deployments

    @property
    def digest(self) -> str:
        """Of all ranges at once, so that both sides of a migration have the same input."""
        commands = {versions: it.digest for versions, it in self.deployments.items()}
        sample = self.traffic.sample if self.traffic else []
        requests = [(request.place, request.body) for request in sample]
        return _digest([commands, requests, self.real_weights])

    def uses(self, name: str) -> bool:
        """Whether any of its commands has the `--setting`, or its requests have the feature.

        With no file of requests, it may get any.
        """
        if name.startswith("--"):
            return any(it.sets(name[2:]) for it in self.deployments.values())
        return self.traffic is None or name in self.traffic.features


@dataclass(frozen=True)
class EngineService:
    name: str
    recipes: dict[str, Path]
    """By range of versions."""
    model: str = ""
    """In place of the recipe's tiny one."""
    audio: Path | None = None

    @property
    def by_range(self) -> Mapping[str, object]:
        return self.recipes

    @property
    def digest(self) -> str:
        """The weights and the clips have digests of their own."""
        return _digest({versions: path.read_bytes() for versions, path in self.recipes.items()})


Service = ServerService | EngineService


def for_version(choices: Mapping[str, Choice], version: str) -> Choice | None:
    """The deployment or recipe for this version. There is none if the ranges leave it out."""
    return next((it for versions, it in choices.items() if covers(versions, version)), None)


def _digest(value: object) -> str:
    """The same whatever the order of keys. YAML's keys need not be strings, hence two rounds."""
    plain = json.loads(json.dumps(value, default=repr, skipkeys=True))
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]
