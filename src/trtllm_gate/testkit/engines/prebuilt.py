"""Finding the engines that the user's own pipeline built."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trtllm_gate.testkit.engines.limits import read_config, read_limits
from trtllm_gate.util.errors import InputError

ENGINE_FILE = "rank0.engine"


@dataclass(frozen=True)
class Prebuilt:
    name: str  # the same for every version's build of it, since test ids hold it
    version: str
    decoder: Path
    encoder: Path | None


def find_engines(root: Path) -> list[Prebuilt]:
    walk = os.walk(root, followlinks=True)
    folders = sorted(Path(folder) for folder, _, files in walk if ENGINE_FILE in files)
    encoders = {folder.with_name("encoder") for folder in folders if folder.name == "decoder"}
    found: dict[tuple[str, str], Prebuilt] = {}
    for engine in (_engine(root, folder) for folder in folders if folder not in encoders):
        if (twin := found.setdefault((engine.name, engine.version), engine)) is not engine:
            raise InputError(f"{twin.decoder} and {engine.decoder} both get the name {twin.name!r}")
    if not found:
        raise InputError(f"{root} holds no {ENGINE_FILE}")
    return list(found.values())


def built_by(version: str, name: str, engines: list[Prebuilt]) -> Prebuilt:
    builds = {engine.version: engine for engine in engines if engine.name == name}
    if version not in builds:
        raise InputError(
            f"{name!r} was built by {' and '.join(builds)}, and this is {version}. "
            f"An engine runs only on the version that built it: add a folder named {version}"
        )
    return builds[version]


def _engine(root: Path, decoder: Path) -> Prebuilt:
    sibling = decoder.with_name("encoder")
    encoder = sibling if decoder.name == "decoder" and (sibling / ENGINE_FILE).exists() else None
    if unfit := next(_unfit(decoder, encoder), None):
        raise InputError(f"{decoder} cannot be tested: {unfit}")
    version = read_config(decoder)["version"]
    parts = decoder.relative_to(root).parts[: -1 if encoder else None]
    parts = tuple(re.sub(rf"[-_]?v?{re.escape(version)}", "", part).strip("-_") for part in parts)
    return Prebuilt("/".join(filter(None, parts)) or "engine", version, decoder, encoder)


def _unfit(decoder: Path, encoder: Path | None) -> Iterator[str]:
    config = read_config(decoder)
    model = config["pretrained_config"]
    if (ranks := model.get("mapping", {}).get("world_size", 1)) > 1:
        yield f"it needs {ranks} GPUs, and a worker has one"
    if encoder:
        yield from _unfit_encoder(encoder)
    elif model.get("architecture") in ("WhisperEncoder", "EncoderModel", "DecoderModel"):
        yield "Whisper needs two folders side by side, named encoder and decoder"
    if read_limits(decoder, encoder).drafts:
        yield "it decodes speculatively; Medusa's flags can be tested with --recipes"
    if not config["build_config"]["plugin_config"].get("paged_kv_cache"):
        yield "it has no paged KV cache, which in-flight batching needs"


def _unfit_encoder(encoder: Path) -> Iterator[str]:
    model = read_config(encoder)["pretrained_config"]
    if (architecture := model.get("architecture")) != "WhisperEncoder":
        yield f"its encoder has the architecture {architecture!r}, not 'WhisperEncoder'"
    if model.get("dtype") != "float16":
        yield f"its encoder takes {model.get('dtype')} features, and the suite sends float16"
