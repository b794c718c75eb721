"""Our bindings, and all else that the simulator offers, against checkouts of TensorRT-LLM.

The suite's calls to the Executor run only on the simulator, which refuses what it does not offer.
So if the tree has all that is offered, it has all that the suite uses. CI has no checkout, and
`tox -e upstream -- TREE...` names some.
"""

import inspect
import os
import shlex

import pytest

from trtllm_gate.preflight import REQUIRED, Computed, load_api
from trtllm_gate.simulator import dialects
from trtllm_gate.simulator.api import executor
from trtllm_gate.simulator.runtime.results import Response
from trtllm_gate.standins.bindings import executor_options, request_options, results, struct
from trtllm_gate.standins.bindings.struct import Struct

EXECUTOR = "tensorrt_llm.bindings.executor"
OURS = vars(executor_options) | vars(request_options) | vars(results)
PYTHON_CLASSES = {
    "SamplingParams": "tensorrt_llm.SamplingParams",
    "TorchLlmArgs": "tensorrt_llm.llmapi.TorchLlmArgs",
    "LlmKvCacheConfig": "tensorrt_llm.llmapi.KvCacheConfig",
    "LlmSchedulerConfig": "tensorrt_llm.llmapi.SchedulerConfig",
    "NGramDecodingConfig": "tensorrt_llm.llmapi.NGramDecodingConfig",
}


@pytest.fixture(scope="module", params=shlex.split(os.environ.get("TRTLLM_GATE_TREES", "")))
def api(request):
    return load_api(request.param)


@pytest.fixture
def dialect(api):
    for each in dialects.DIALECTS.values():
        if each.version == api.metadata.version:
            return each
    return pytest.skip(f"no dialect stands for {api.metadata.version}")


def parameters_of(api, name):
    definition = api.find(name)
    assert definition, f"the tree has no {name}"
    return {each.name: each for overload in definition.overloads for each in overload.parameters}


def other_defaults(ours, parameters):
    """A keyword that the tree lacks counts. A default that is no literal cannot be compared."""
    return {
        name: parameters[name].default if name in parameters else "absent"
        for name, default in ours.items()
        if name not in parameters or not is_same(default, parameters[name].default)
    }


def is_same(ours, theirs):
    is_unset = theirs is None and (ours is False or ours is struct.REQUIRED)
    return theirs is REQUIRED or isinstance(theirs, Computed) or is_unset or ours == theirs


def test_the_stand_ins_invent_no_field(api, dialect):
    if dialect is not dialects.DIALECTS[dialects.DEFAULT_DIALECT]:
        pytest.skip("they are written for the newest tree, and cut down for older ones")
    classes = [it for it in OURS.values() if isinstance(it, type) and issubclass(it, Struct)]
    for cls in classes:
        if cls not in (Struct, executor_options.PeftCacheManagerConfig):
            name = f"{EXECUTOR}.{cls.__name__}"
            theirs = {*parameters_of(api, name), *api.find(name).members}
            assert cls.__fields__.keys() - theirs == set(), name


def test_the_dialects_bindings_have_the_trees_fields_and_defaults(api, dialect):
    for name, fields in dialect.bindings.items():
        ours = {field: OURS[name].__fields__[field].default for field in fields}
        if name == "KvCacheConfig":
            ours["enable_block_reuse"] = dialect.reuses_by_default
        theirs = parameters_of(api, f"{EXECUTOR}.{name}")
        assert other_defaults(ours, theirs) == {}, name
        assert next(iter(theirs)) == fields[0], f"{name} takes another argument first"
    for name, fields in dialects.REPORTED.items():
        assert set(fields) - api.find(f"{EXECUTOR}.{name}").members.keys() == set(), name


@pytest.mark.parametrize("cls", [executor.Executor, Response])
def test_the_tree_has_each_method_and_keyword_of_the_executor(api, dialect, cls):
    public = [name for name in vars(cls) if not name.startswith("_")]
    theirs = api.find(f"{EXECUTOR}.{cls.__name__}").members
    assert set(public) - theirs.keys() == set()
    for name in [*public, "__init__"] if cls is executor.Executor else []:
        keywords = set(inspect.signature(getattr(cls, name)).parameters) - {"self"}
        assert keywords - parameters_of(api, f"{EXECUTOR}.Executor.{name}").keys() == set(), name


def test_the_dialects_python_has_the_trees_keywords_and_defaults(api, dialect):
    for name in PYTHON_CLASSES.keys() & dialect.keywords.keys():
        theirs = parameters_of(api, PYTHON_CLASSES[name])
        assert other_defaults(dialect.keywords[name], theirs) == {}, name
    flags = {name.removeprefix("--"): flag for name, flag in api.build_command.flags.items()}
    assert other_defaults(dialect.flags, flags) == {}
