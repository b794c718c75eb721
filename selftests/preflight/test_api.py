import pytest
from preflight import releases

from trtllm_gate.preflight import REQUIRED, Computed, load_api


@pytest.fixture
def api_of(tmp_path):
    def load(source, **others):
        files = {"__init__": source, **others}
        return load_api(
            releases.write(tmp_path, {f"tensorrt_llm/{k}.py": v for k, v in files.items()})
        )

    return load


def defaults(definition):
    (signature,) = definition.overloads
    return {parameter.name: parameter.default for parameter in signature.parameters}


def test_re_exports_lead_to_the_definition(old, new):
    name = "tensorrt_llm.llmapi.KvCacheConfig"
    assert load_api(old).find(name).path == "tensorrt_llm.bindings.executor.KvCacheConfig"
    assert load_api(new).find(name).path == "tensorrt_llm.llmapi.args.KvCacheConfig"
    assert load_api(new).find("tensorrt_llm.SamplingParams").kind == "class"


@pytest.mark.parametrize("name", ["Nothing", "llmapi.Nothing.deeper", "LLM.nothing", "bindings.no"])
def test_an_absent_name_is_none(old, name):
    assert load_api(old).find(f"tensorrt_llm.{name}") is None


def test_a_submodule_without_stubs_is_opaque_and_not_absent(old):
    assert load_api(old).find("tensorrt_llm.bindings.internal.runtime.Thing").kind == "opaque"


def test_members_include_inherited_ones_and_instance_attributes(new):
    members = load_api(new).find("tensorrt_llm._tensorrt_engine.LLM").members
    assert {name: it.kind for name, it in members.items()} == {
        "__init__": "function",
        "args": "attribute",
        "generate": "function",
        "save": "function",
    }


@pytest.mark.parametrize(
    ("side", "name", "backend", "keywords"),
    [
        ("old", "LLM", "tensorrt", {"quant_config", "mixed_sampler", "executor_cls"}),
        ("new", "LLM", "pytorch", {"backend", "enable_mixed_sampler"}),
        ("new", "_tensorrt_engine.LLM", "tensorrt", {"backend", "quant_config"}),
    ],
)
def test_llm_takes_the_fields_of_its_backend(request, side, name, backend, keywords):
    llm = load_api(request.getfixturevalue(side)).find(f"tensorrt_llm.{name}")
    assert (llm.backend, set(defaults(llm))) == (backend, {"model", *keywords})
    assert llm.overloads[0].other_keywords == "refused"


def test_dataclass_fields(api_of):
    api = api_of("""
        import enum
        from dataclasses import KW_ONLY, dataclass, field
        from typing import ClassVar
        LIMIT = 8
        class Mode(enum.Enum):
            FAST = 1
        @dataclass
        class Base:
            name: str
            dtype: str
        @dataclass
        class Child(Base):
            dtype: ClassVar[str] = "int32"
            size: int = LIMIT
            hidden: int = field(default=0, init=False)
            _: KW_ONLY
            mode: Mode = Mode.FAST
            tags: list = field(default_factory=list)
            lengths: list
            @property
            def lengths(self): ...
    """)
    child = api.find("tensorrt_llm.Child")
    assert defaults(child) == {
        "name": REQUIRED,
        "size": 8,
        "mode": Computed("Mode.FAST"),
        "tags": [],
        "lengths": Computed("property"),
    }
    assert [p.name for p in child.overloads[0].parameters if p.positional] == ["name", "size"]


@pytest.mark.parametrize(
    ("setting", "others"),
    [
        ("pass", "ignored"),
        ('model_config = {"extra": "forbid"}', "refused"),
        ('model_config = ConfigDict(extra="allow")', "unknown"),
    ],
)
def test_pydantic_setting_for_unknown_keywords(api_of, setting, others):
    api = api_of(
        f"from pydantic import *\nfrom pydantic import BaseModel\nclass A(BaseModel):\n {setting}"
    )
    assert api.find("tensorrt_llm.A").overloads[0].other_keywords == others


@pytest.mark.parametrize(
    "source",
    [
        "import torch\nclass A(torch.nn.Module): ...",
        "class A:\n def __getattr__(self, name): ...",
        "class A:\n def __init__(self, **given):\n  for k in given:\n   setattr(self, k, 1)",
        "class A:\n def __new__(cls): return object.__new__(Subclass)",
        "def __getattr__(name): ...",
        "from elsewhere import *",
        "not Python at all",
    ],
)
def test_what_the_source_cannot_show_is_opaque(api_of, source):
    assert api_of(source).find("tensorrt_llm.A.anything").kind == "opaque"


@pytest.mark.parametrize(
    ("body", "expected", "others"),
    [
        ("Inner(1, **kwargs)", {"b": REQUIRED, "c": 3}, "refused"),
        ("kwargs = dict(a=1, b=2); Inner(**kwargs)", {}, "unknown"),
        ("kwargs.update(a=1, b=2); Inner(**kwargs)", {}, "unknown"),
        ("elsewhere(kwargs.pop('own'), **kwargs)", {"own": Computed("...")}, "unknown"),
    ],
)
def test_forwarded_keywords(api_of, body, expected, others):
    api = api_of(f"class Inner:\n def __init__(self, a, b, c=3): ...\ndef f(**kwargs): {body}")
    function = api.find("tensorrt_llm.f")
    assert (defaults(function), function.overloads[0].other_keywords) == (expected, others)


def test_cycles_end(api_of):
    api = api_of(
        "from .a import *\nfrom .a import X\nclass B(B): ...\nY = Y",
        a="from . import *\nfrom . import X",
    )
    assert api.find("tensorrt_llm.X").kind == "opaque"
    assert api.find("tensorrt_llm.Z") is None
    assert api.find("tensorrt_llm.B").kind == "class"
    assert isinstance(api.find("tensorrt_llm.Y").default, Computed)


def test_one_invalid_signature_does_not_lose_a_stub_file(api_of):
    api = api_of("def bad(a=1, b) -> None: ...\ndef good(a=1) -> None: ...")
    assert defaults(api.find("tensorrt_llm.good")) == {"a": 1}
    assert api.find("tensorrt_llm.bad").overloads[0].other_keywords == "unknown"


@pytest.mark.parametrize(
    ("side", "flag", "choices", "default"),
    [
        ("old", "--max_batch_size", None, 256),
        ("new", "--max_batch_size", None, 256),
        ("old", "--log_level", ("info", "error"), "info"),
        ("old", "--gemm_plugin", ("float16", "int32", "disable"), "disable"),
        ("new", "--gemm_plugin", ("float16", "disable"), "disable"),
        ("old", "--moe_plugin", ("auto", "float16", "disable"), "auto"),
        ("new", "--moe_plugin", ("auto", "float16", "disable"), "auto"),
        ("old", "--enable_xqa", ("enable", "disable"), "enable"),
        ("new", "--tokens_per_block", None, 32),
    ],
)
def test_build_flags(request, side, flag, choices, default):
    command = load_api(request.getfixturevalue(side)).build_command
    assert (command.flags[flag].choices, command.flags[flag].default) == (choices, default)
    assert command.complete
    assert "--unlisted" not in command.flags
