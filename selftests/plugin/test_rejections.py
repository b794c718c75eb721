"""Whose keyword was rejected: the suite's, the user's, or one that only the simulator lacks."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from rig.records import RUNTIME, failed

from trtllm_gate.plugin.rejections import collection_problem, rejected_names, with_blame
from trtllm_gate.plugin.user_inputs import USER_INPUTS
from trtllm_gate.services.reader import deployment_of_options
from trtllm_gate.storage.suite import suite_root

SIMULATOR = replace(RUNTIME, simulated=True, kind="simulator")
BINDING = """__init__(): incompatible constructor arguments. The following argument types are \
supported:
    1. SamplingConfig(beam_width: int = 1, *, top_k: Optional[int] = None)

Invoked with"""
TEXTS = {
    "LLM got invalid argument: enable_mixed_sampler": ["enable_mixed_sampler"],
    "f() got an unexpected keyword argument 'min_p'": ["min_p"],
    "build: error: unrecognized arguments: --enable_xqa off --b=1": ["--enable_xqa", "--b"],
    "kv.a\n  Extra inputs are not permitted\nb\n  Extra inputs are not permitted": ["a", "b"],
    "module 'tensorrt_llm.runtime' has no attribute 'ModelRunner'": ["ModelRunner"],
    "'LLM' object has no attribute 'save'": ["save"],
    "type object 'LLM' has no attribute 'load'": ["load"],
    "cannot import name 'LLM' from 'tensorrt_llm._torch'": ["LLM"],
    "No module named 'tensorrt_llm._torch.gone'": ["gone"],
    f"{BINDING}: kwargs: top_k=1, random_seed=2": ["random_seed"],
    f"{BINDING} types: SamplingConfig, kwargs = {{ top_k: int, seed: int }}": ["seed"],
    "'list' object has no attribute 'text'": [],
    "No module named 'my_helpers'": [],
}


@pytest.mark.parametrize("text", TEXTS)
def test_the_names_are_read_from_the_error(text):
    assert rejected_names(text) == TEXTS[text]


def blame(name, path=None, recipe=None, runtime=RUNTIME):
    config = SimpleNamespace(rootpath=suite_root())
    item = SimpleNamespace(
        config=config,
        path=path or suite_root() / "tests/sampling/test_it.py",
        callspec=SimpleNamespace(params={"llm": SimpleNamespace(recipe=recipe)}),
    )
    lead = "unrecognized arguments" if name.startswith("--") else "LLM got invalid argument"
    return with_blame(failed("api-mismatch"), f"{lead}: {name}\n", item, runtime)


def test_the_suites_keyword_stays_the_suites(tmp_path):
    (tmp_path / "test_mine.py").write_text("def test_mine(llm): pass")
    assert blame("max_seq_len").signature == "api-mismatch"
    assert blame("max_seq_len", tmp_path / "test_mine.py").signature == "api-mismatch"


@pytest.mark.parametrize("name", ["max_seq_len", "from_a_file_of_mine"])
def test_a_keyword_of_the_users_test_is_theirs(tmp_path, name):
    (tmp_path / "test_mine.py").write_text("OPTIONS = {'max_seq_len': 8} | load()")
    attempt = blame(name, tmp_path / "test_mine.py")
    assert (attempt.signature, name in attempt.message) == ("input-rejected", True)


def test_a_flag_of_the_users_recipe_is_theirs(tmp_path):
    (recipe := tmp_path / "chat.toml").write_text('flags = ["--enable_xqa disable"]')
    assert blame("--enable_xqa", recipe=recipe).signature == "input-rejected"
    assert blame("--enable", recipe=recipe).signature == "api-mismatch"


def test_a_key_of_the_users_options_is_theirs(monkeypatch, tmp_path):
    (file := tmp_path / "options.yaml").write_text("kv_cache_config: {sink_token_length: 4}")
    monkeypatch.setattr(USER_INPUTS, "llm_options", deployment_of_options(file))
    assert blame("sink_token_length").signature == "input-rejected"
    assert blame("max_tokens").signature == "api-mismatch"


def test_the_simulator_rejects_for_a_release_only_what_it_imitates(tmp_path):
    (mine := tmp_path / "test_mine.py").write_text("")
    assert blame("enable_trtllm_sampler_", mine, runtime=SIMULATOR).signature == "not-in-simulator"
    mine.write_text("enable_trtllm_sampler")
    assert blame("enable_trtllm_sampler", mine, runtime=SIMULATOR).signature == "input-rejected"
    attempt = blame("--lora_plugin", runtime=SIMULATOR)
    assert attempt.signature == "not-in-simulator"
    assert "the simulator has no --lora_plugin" in attempt.message
    assert "source:" in attempt.message


@pytest.mark.parametrize(
    ("module", "package", "runtime", "signature"),
    [
        ("tests/own/test_a.py", "tensorrt_llm", RUNTIME, "input-rejected"),
        ("tests/own/test_a.py", "tensorrt_llm", SIMULATOR, "not-in-simulator"),
        ("tests/own/test_a.py", "helpers", RUNTIME, ""),
        ("tests/medusa/test_a.py", "tensorrt_llm", RUNTIME, ""),
    ],
)
def test_a_module_that_no_longer_imports(module, package, runtime, signature):
    text = f"E   ImportError: cannot import name 'Gone' from '{package}'"
    problem = collection_problem(pytest.CollectReport(module, "failed", text, []), runtime)
    assert (problem.kind, problem.signature) == ("collection-error", signature)
    assert problem.message.startswith(f"{module} was not collected")
