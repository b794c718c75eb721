"""transformers' own implementation of a text model, in any version from 4.53 to 5.

Classes are taken by name from the package itself. The `Auto` classes would find what a release has
registered in their place, and can be made to run a model's remote code.
"""

import copy
from collections.abc import Mapping
from typing import Any

import torch

from trtllm_gate.testkit.models.sources import REMOTE_CODE
from trtllm_gate.util.errors import InputError

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]

_MOST_LAYERS = 1000
_NOT_FOR_THE_ORACLE = ("dtype", "torch_dtype", "quantization_config", "model_type")


def architecture_of(config: Config) -> str:
    names = config.get("architectures")
    if not (isinstance(names, list) and names and isinstance(names[0], str)):
        raise InputError("its config.json names no architecture")
    return names[0]


def is_implemented(architecture: str) -> bool:
    from transformers.models.auto import modeling_auto

    return architecture in (
        *modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values(),
        *getattr(modeling_auto, "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES", {}).values(),
    )


def network_class(config: Config) -> Any:
    import transformers

    if not is_implemented(architecture := architecture_of(config)):
        raise InputError(
            f"transformers {transformers.__version__}, which is the oracle, has no text generator "
            f"called {architecture}, and a model's remote code is never run"
        )
    return getattr(transformers, architecture)


def without_remote_code(published: Config) -> Config:
    """The configuration, such that a release too reads it with transformers' own class."""
    config = {key: value for key, value in published.items() if key != REMOTE_CODE}
    dtype = config.get("dtype") or config.get("torch_dtype") or "bfloat16"
    types = dict.fromkeys(("dtype", "torch_dtype"), dtype)  # for transformers 5 and 4
    return config | types | {"model_type": network_class(config).config_class.model_type}


def settings_of(config: Config) -> Any:
    """transformers' configuration object, which has the defaults of the keys that are left out."""
    if config.get("num_hidden_layers", 0) > _MOST_LAYERS:  # transformers would list them all
        raise InputError(f"it has more than {_MOST_LAYERS} layers")
    given = {key: value for key, value in config.items() if key not in _NOT_FOR_THE_ORACLE}
    return network_class(config).config_class(**copy.deepcopy(given | _rope_in_old_keys(given)))


def _rope_in_old_keys(config: Config) -> Config:
    """transformers 4 would silently take its default rope for a file that 5 has written."""
    from transformers import modeling_rope_utils

    rope = dict(config.get("rope_parameters") or {})
    if hasattr(modeling_rope_utils, "RopeParameters") or not rope:
        return {}
    keys = {}
    if "full_attention" in rope:  # one for each kind of layer, as in Gemma 3
        keys["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
        rope = dict(rope["full_attention"])
    keys |= {key: rope.pop(key) for key in ("rope_theta", "partial_rotary_factor") if key in rope}
    return keys | {"rope_scaling": None if rope.get("rope_type", "default") == "default" else rope}


def tensor_shapes(config: Config) -> Shapes:
    """The tensors of a checkpoint, under the names that they have in published files."""
    with torch.device("meta"):
        network = network_class(config)(settings_of(config))
    tensors = network.state_dict()
    if network.config.tie_word_embeddings:
        tensors.pop("lm_head.weight", None)
    try:
        from transformers.core_model_loading import revert_weight_conversion
    except ImportError:  # before transformers 5, a network has the names of its files
        pass
    else:
        tensors = revert_weight_conversion(network, tensors)
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


def float32_network(config: Config, tensors: Mapping[str, torch.Tensor]) -> Any:
    """The network with a checkpoint's tensors. None of its parameters may be left to chance."""
    network, report = network_class(config).from_pretrained(
        None,
        config=settings_of(config),
        state_dict={name: tensor.float() for name, tensor in tensors.items()},
        output_loading_info=True,
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"it has no tensor {missing[0]}")
    return network.float().eval()
