"""Reading the YAML file that a team gives to `trtllm-serve`.

Only its form is checked here. Which keys exist is for the release under test to say.
"""

from pathlib import Path
from typing import Any

import yaml

from trtllm_gate.util.errors import InputError
from trtllm_gate.util.release_files import read_file

PARALLEL_SIZES = ("tensor_parallel_size", "pipeline_parallel_size", "context_parallel_size")

_MAX_BYTES = 1 << 20
_MAX_VALUES = 100_000  # aliases let a short file stand for billions of values, or for itself
_SECTIONS = (
    "kv_cache_config",
    "cuda_graph_config",
    "scheduler_config",
    "speculative_config",
    "lora_config",
    "env_overrides",
)


def read_options(path: Path) -> dict[str, Any]:
    text = _read_text(path)
    try:
        return _parse(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise InputError(f"{path}, line {mark.line + 1 if mark else 1}: {problem}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: {error.reason}") from error
    except RecursionError as error:
        raise InputError(f"{path}: the values are nested too deeply") from error


def _read_text(path: Path) -> str:
    data = read_file(path, _MAX_BYTES)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text") from error


def _parse(text: str) -> dict[str, Any]:
    root = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(root, yaml.MappingNode):
        raise _mistake(root, "expected options, one `name: value` on each line")
    _check_nodes(root)
    values: dict[str, Any] = yaml.safe_load(text)
    for key, node in root.value:
        if key.tag.endswith(":merge"):
            continue
        if not key.tag.endswith(":str"):
            raise _mistake(key, f"{key.value!r} is not the name of an option")
        _check_value(key.value, values[key.value], node)
    return values


def _check_nodes(root: yaml.Node) -> None:
    """PyYAML lets the last of two equal keys win, and gives no line for a value it cannot make."""
    waiting, loader = [root], yaml.SafeLoader("")
    for _ in range(_MAX_VALUES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value])
            waiting += [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif not node.tag.endswith(":merge"):
            try:
                loader.construct_object(node)
            except (ValueError, KeyError, AttributeError):
                raise _mistake(node, f"this is no {node.tag.rpartition(':')[2]}") from None
    raise _mistake(root, f"the file stands for more than {_MAX_VALUES} values")


def _check_keys(keys: list[yaml.Node]) -> None:
    seen = set()
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            raise _mistake(key, "a key must be a plain name")
        if key.value in seen:
            raise _mistake(key, f"{key.value!r} is given twice")
        seen.add(key.value)


def _check_value(name: str, value: object, node: yaml.Node) -> None:
    if name in PARALLEL_SIZES and not (str(value).isdecimal() and int(str(value))):
        raise _mistake(node, f"{name} must be a whole number of 1 or more")
    if name in _SECTIONS and not (value is None or isinstance(value, dict)):
        raise _mistake(node, f"{name} must hold options, on indented lines below it")


def _mistake(node: yaml.Node | None, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark if node else None)
