"""A release's switches, read from its own argument classes: booleans, enums and literals."""

import re
import typing
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

_OTHER_GPUS = "several GPUs"
_OTHER_ANSWERS = "a model that gives other answers"
NEEDS_WHAT_WE_LACK = {
    r"backend|orchestrator_type=ray|mm_encoder_only|encode_only": "another kind of runtime",
    r"enable_attention_dp|enable_lm_head_tp_in_adp|allreduce_strategy|.*_parallel.*": _OTHER_GPUS,
    r"load_format|dtype|kv_cache_config\.(mamba_ssm_cache_)?dtype": _OTHER_ANSWERS,
    r"moe_config\..*|nvfp4_gemm_config\..*": "experts, or FP4 weights",
    r"trust_remote_code|tokenizer_mode|skip_tokenizer_init": "another tokenizer",
    r"guided_decoding_backend=llguidance": "another tokenizer",
    r"speculative_config\.is_public_pool": "a model that repeats itself",
    r"enable_lora": "adapters",
    r"speculative_config\.decoding_type": "another kind of draft",
}
"""Patterns of the switches that one GPU and the tiny Llama cannot test."""


class Switch(NamedTuple):
    """One value of one switch, other than its default."""

    path: tuple[str, ...]
    value: Any

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def label(self) -> str:
        return f"{self.name}={self.value.name if isinstance(self.value, Enum) else self.value}"

    @property
    def need(self) -> str | None:
        """What the suite lacks to test it, if anything."""
        for pattern, need in NEEDS_WHAT_WE_LACK.items():
            if re.fullmatch(f"(?:{pattern})(?:=.*)?", self.label):
                return need
        return None


def switches_of(holder: Any, path: tuple[str, ...] = ()) -> Iterator[Switch]:
    """Those of a pydantic class, and of the classes that its fields have by default."""
    for name, field in _fields(holder).items():
        if _is_deprecated(field):
            continue
        default = _default_of(field)
        if _fields(type(default)):
            yield from switches_of(type(default), (*path, name))
        for value in dict.fromkeys(_values_of(field.annotation)):
            if value != default and value is not None and not (value is False and default is None):
                yield Switch((*path, name), value)


def optional_parts_of(holder: Any) -> list[str]:
    """The fields that are None by default, and otherwise a class with switches of its own."""
    return [
        name
        for name, field in _fields(holder).items()
        if field.default is None
        if any(any(switches_of(kind)) for kind in typing.get_args(field.annotation))
    ]


def flipped(options: Mapping[str, Any], holder: Any, switch: Switch) -> dict[str, Any]:
    """The keywords for `holder`, with the switch set. A nested class is made anew."""
    name, *inner = switch.path
    if not inner:
        return {**options, name: switch.value}
    part = options.get(name) or _default_of(_fields(holder)[name])
    given = {field: getattr(part, field) for field in part.model_fields_set}
    keywords = flipped(given, type(part), Switch(tuple(inner), switch.value))
    return {**options, name: type(part)(**keywords)}


def _fields(holder: Any) -> dict[str, Any]:
    fields = getattr(holder, "model_fields", None)
    return fields if isinstance(fields, dict) else {}


def _default_of(field: Any) -> Any:
    return None if field.is_required() else field.get_default(call_default_factory=True)


def _is_deprecated(field: Any) -> bool:
    extra = field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}
    return bool(field.deprecated) or extra.get("status") == "deprecated"


def _values_of(annotation: Any) -> Iterator[Any]:
    if annotation is bool:
        yield from (False, True)
    elif typing.get_origin(annotation) is typing.Literal:
        yield from typing.get_args(annotation)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from annotation
    elif typing.get_origin(annotation) not in (list, dict, set, tuple):
        for alternative in typing.get_args(annotation):
            yield from _values_of(alternative)
