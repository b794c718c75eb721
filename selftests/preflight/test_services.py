"""The services of a policy, and the known issues that commands and requests meet."""

import json
from pathlib import Path

import pytest
from preflight import releases

from trtllm_gate.preflight.judge import known_bugs
from trtllm_gate.records.renamed import successor
from trtllm_gate.storage.suite import suite_issues

ARGUMENTS = """
    from pydantic import BaseModel
    class KvCacheConfig: ...
    class TorchLlmArgs(BaseModel, extra="forbid"):
        model: str
        backend: str = None
        %s = None
"""
BUILD = releases.BUILD % (
    "256",
    'parser.add_argument("--speculative_decoding_mode")\n'
    '        parser.add_argument("--max_prompt_embedding_table_size", "--max_multimodal_len")',
)
MIGRATION = """
[service.chat]
requests = "traffic.jsonl"
serve."<1.1" = "trtllm-serve org/model --config old.yaml"
serve.">=1.1" = '''trtllm-serve org/model \\
    %s --config new.yaml'''
"""
PRIVATE = {"messages": [{"role": "user", "content": "a private question"}]}
REQUESTS = [
    *({}, {"presence_penalty": 0}, {"presence_penalty": 1}, {"stream": True, "n": 2}),
    {"temperature": 0, "min_p": 0.1},  # it is greedy, and so loses nothing if min_p is ignored
]


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    fields = {"1.0.0": "enable_trtllm_sampler: bool", "1.3.0rc3": "sampler_type: str"}
    for version, field in fields.items():
        package = {"llmapi/args.py": ARGUMENTS % field, "commands/build.py": BUILD}
        package["version.py"] = f'__version__ = "{version}"'
        files = {f"tensorrt_llm/{name}": text for name, text in (releases.NEW | package).items()}
        fields[version] = releases.write(tmp_path_factory.mktemp("side"), files)
    return list(fields.values())


@pytest.fixture
def service(preflight, sides):
    def run(policy=MIGRATION % "", new="sampler_type: TRTLLMSampler", paths=()):
        traffic = "".join(json.dumps(PRIVATE | it) + "\n" for it in REQUESTS)
        files = {"old.yaml": "enable_trtllm_sampler: true", "new.yaml": new}
        releases.write(Path(), {**files, "trtllm-gate.toml": policy, "traffic.jsonl": traffic})
        return preflight(*sides, *paths, "--json")

    return run


def places(result, kind):
    return [(f["file"], f["line"], f["name"]) for f in result["findings"] if f["kind"] == kind]


@pytest.mark.parametrize("paths", [(), (".",), ("trtllm-gate.toml",)])
def test_a_migration_passes(service, paths):
    result = service(paths=paths)
    assert (result.status, result["unread"], places(result, "already-broken")) == (0, [], [])


def test_the_old_key_is_blocked_and_its_successor_named(service):
    result = service('[service.chat]\nserve = "trtllm-serve org/model --config old.yaml"')
    (finding,) = result["findings"]
    assert (result.status, finding["file"], finding["line"]) == (1, "old.yaml", 1)
    assert "write sampler_type: TRTLLMSampler" in finding["message"]


def test_the_candidates_command_blocks_even_if_the_baseline_refuses_it_too(service):
    result = service(MIGRATION % "--misspelt 1", new="nonsense: 1")
    expected = [("new.yaml", 1, "nonsense"), ("trtllm-gate.toml", 6, "--misspelt")]
    assert (result.status, places(result, "removed")) == (1, expected)


def test_a_side_that_no_range_holds_is_inconclusive(service):
    assert service((MIGRATION % "").replace(">=1.1", ">=1.4")).status == 3


def test_requests_meet_known_issues_by_their_line_alone(service):
    streams = ("traffic.jsonl", 4, "stream with n")
    assert places(service(), "known-issue") == [streams]
    result = service(new="{}")
    penalty = ("traffic.jsonl", 3, "SamplingParams.presence_penalty")
    assert places(result, "known-issue") == [penalty, streams]
    assert "private" not in result.out


@pytest.mark.parametrize(
    ("flags", "warns"),
    [
        ("--max_multimodal_len 64 --max_batch_size 8", True),
        ("--max_prompt_embedding_table_size=64", True),
        ("--max_multimodal_len 64 --max_batch_size 1", False),
        ("--max_batch_size 8", False),
    ],
)
def test_build_flags_meet_known_issues(preflight, sides, flags, warns):
    recipe = f'[build.decoder]\nflags = ["--speculative_decoding_mode medusa", "{flags}"]'
    releases.write(Path(), {"m.toml": recipe, "trtllm-gate.toml": '[service.a]\nrecipe = "m.toml"'})
    assert ("medusa-prompt-table" in preflight(*sides).out) == warns


def test_every_trigger_names_a_known_issue():
    assert known_bugs.triggers().keys() <= suite_issues().keys()


def test_successors():
    assert successor("enable_trtllm_sampler", False) == "sampler_type: auto"
    assert successor("--moe_backend", "TRTLLM") == "moe_config.backend: TRTLLM"
    assert successor("moe_backend") == "moe_config.backend"
    assert successor("use_cuda_graph") == "cuda_graph_config: {}"
    assert successor("enable_trtllm_sampler", True, offered=["model"]) == successor("other") == ""
