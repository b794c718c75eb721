"""The models, recipes and clips that services name. A bad one ends the run before any test."""

from typing import TYPE_CHECKING

from trtllm_gate.services.service import EngineService, ServerService, Service
from trtllm_gate.testkit.engines.recipe import load_recipe
from trtllm_gate.testkit.models.kinds import KINDS
from trtllm_gate.testkit.models.sources import (
    CONFIG_FILES,
    TOKENIZER_FILES,
    folder_of,
    has_tokenizer,
    read_json,
)
from trtllm_gate.util.errors import InputError

if TYPE_CHECKING:
    from trtllm_gate.testkit.models.clips import Clip


def check_service(service: Service) -> None:
    """Only what is quick and needs no torch. It fetches a model's small files once for all."""
    try:
        if isinstance(service, ServerService):
            _check_models(service)
        else:
            _check_recipes(service)
    except InputError as error:
        raise InputError(f"service.{service.name}: {error}") from error


def _check_models(service: ServerService) -> None:
    for model in {deployment.model for deployment in service.deployments.values()}:
        folder = folder_of(model, *CONFIG_FILES, *TOKENIZER_FILES)
        read_json(folder / "config.json")
        if service.traffic and not has_tokenizer(folder):
            raise InputError(f"{model} has no tokenizer, and your requests need it")


def _check_recipes(service: EngineService) -> None:
    kinds = {load_recipe(path).model for path in service.recipes.values()}
    if len(kinds) > 1:
        raise InputError(f"its recipes are for different models: {', '.join(sorted(kinds))}")
    kind = KINDS[kinds.pop()]
    if service.audio and kind.family != "whisper":
        raise InputError("`audio` needs a recipe for Whisper")
    if service.model and kind.has_medusa_heads:
        raise InputError("Medusa is tested on a tiny model with heads of ours; leave out `model`")
    if service.model and not service.model.endswith(".pt"):
        read_json(folder_of(service.model, "config.json") / "config.json")


def clips_of(service: Service) -> list["Clip"]:
    if not (isinstance(service, EngineService) and service.audio):
        return []
    from trtllm_gate.testkit.models.clips import find_clips  # only clips need libsndfile

    return find_clips(service.audio)
