"""Our bindings take their fields, arguments and defaults from the release's own files."""

from textwrap import dedent

import pytest

from trtllm_gate.preflight import load_api
from trtllm_gate.preflight.api.native.declarations import read_declarations
from trtllm_gate.standins import differences, release
from trtllm_gate.standins.bindings.enums import NativeEnum
from trtllm_gate.standins.bindings.fitting import fit
from trtllm_gate.standins.bindings.struct import Struct
from trtllm_gate.standins.declarations import ATTENTION_OPERATOR, BINDINGS
from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.kernels import attention_arguments

# This release has lost `old` and `Policy.OLD`, and has gained `novel` and `Policy.NOVEL`.
BINDING_SOURCE = {
    "cpp/tensorrt_llm/nanobind/bindings.cpp": """
        NB_MODULE(bindings, m) {
            nb::enum_<Policy>(m, "Policy")
                .value("KEPT", Policy::kKEPT).value("NOVEL", Policy::kNOVEL);
            nb::class_<Config>(m, "Config")
                .def(nb::init<int, int, bool>(), nb::arg("size"), nb::arg("novel") = 7,
                     nb::kw_only(), nb::arg("reuse") = false)
                .def_rw("size", &Config::size).def_rw("novel", &Config::novel)
                .def_rw("reuse", &Config::reuse);
        }
    """
}
STUBS = {
    "tensorrt_llm/bindings/__init__.pyi": """
        import enum
        class Policy(enum.Enum):
            KEPT = 0
            NOVEL = 1
        class Config:
            def __init__(self, size: int, novel: int = 7, *, reuse: bool = False) -> None: ...
            @property
            def size(self) -> int: ...
            novel: int
            reuse: bool
    """
}
PYTHON_ALONE = {
    "tensorrt_llm/llmapi/llm_args.py": """
        from ..bindings import Config as _Config
        @PybindMirror.mirror_pybind_fields(_Config)
        class Config:
            size: int
            reuse: bool
            only_in_python: int
    """,
    "tensorrt_llm/_torch/attention_backend/trtllm.py": """
        torch.ops.trtllm.attention_inplace(int(mask_type), self.novel, a if b else self.q)
    """,
}


def declarations_in(tree, files):
    for name, text in (files | {"tensorrt_llm/__init__.py": ""}).items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(dedent(text))
    return read_declarations(load_api(tree).package)


def our_config(declarations):
    class Config(Struct):
        reuse: bool = True
        old: int = 3
        size: int

    fit(Config, declarations[f"{BINDINGS}.Config"])
    return Config


def fields_of(cls):
    return [name for name in dir(cls) if not name.startswith("__")]


@pytest.fixture(params=[BINDING_SOURCE, STUBS], ids=["checkout", "wheel"])
def declarations(request, tmp_path):
    return declarations_in(tmp_path, request.param)


def test_the_fields_their_order_and_their_defaults_are_the_releases(declarations):
    config = our_config(declarations)(5)
    assert fields_of(type(config)) == ["novel", "reuse", "size"]
    assert (config.size, config.novel, config.reuse) == (5, 7, False)
    assert not hasattr(config, "old")


@pytest.mark.parametrize(
    ("args", "keywords"), [((), {}), ((1, 7, True), {}), ((1,), {"old": 3}), ((1,), {"size": 1})]
)
def test_a_call_that_its_signature_rules_out_is_its_own_failure(
    declarations, args, keywords, capfd
):
    with pytest.raises(TypeError, match="incompatible function arguments"):
        our_config(declarations)(*args, **keywords)
    assert capfd.readouterr().err == ""


def test_a_new_field_is_a_gap_only_when_it_is_used(declarations):
    config = our_config(declarations)(5, novel=7)
    with pytest.raises(NoStandIn, match=r"Config\.novel = 0"):
        type(config)(5, 0)
    with pytest.raises(NoStandIn, match=r"Config\.novel = 8"):
        config.novel = 8


def test_an_enum_has_the_releases_members(declarations):
    class Policy(NativeEnum):
        KEPT, OLD = range(2)

    fit(Policy, declarations[f"{BINDINGS}.Policy"])
    assert list(Policy.__members__) == ["KEPT"]
    with pytest.raises(NoStandIn, match=r"Policy\.NOVEL"):
        int(Policy.NOVEL)


def test_without_stubs_a_class_has_no_more_than_its_python_mirror(tmp_path):
    cls = our_config(declarations_in(tmp_path, PYTHON_ALONE))
    assert fields_of(cls) == ["reuse", "size"]
    assert cls(size=5, novel=None).novel is None
    with pytest.raises(NoStandIn, match=r"Config\.novel = 7"):
        cls(size=5, novel=7)


def test_the_attentions_arguments_and_the_runtimes_age_come_from_its_call(tmp_path, monkeypatch):
    declarations = declarations_in(tmp_path, PYTHON_ALONE)
    monkeypatch.setattr(release, "declarations", lambda: declarations)
    monkeypatch.setattr(attention_arguments, "_declared", attention_arguments._declared.__wrapped__)
    call = attention_arguments.named(ATTENTION_OPERATOR, (1, None, "queries"), {})
    assert (call.mask_type, call.q, call.attention_sinks) == (1, "queries", None)
    with pytest.raises(NoStandIn, match="attention with novel"):
        attention_arguments.named(ATTENTION_OPERATOR, (1, True, "queries"), {})
    assert differences.current.__wrapped__() is differences.OLDER
