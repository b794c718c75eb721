import pytest

from trtllm_gate.services.ranges import covers
from trtllm_gate.services.reader import read_services
from trtllm_gate.services.service import for_version
from trtllm_gate.util.errors import InputError

MIGRATED = """[service.chat]
requests = "in/traffic.jsonl"
serve."<1.1" = "trtllm-serve org/model --tp_size 2 --extra_llm_api_options in/old.yaml"
serve.">=1.1" = "trtllm-serve /models/local --port 80 --config /etc/app/in/new.yaml"
[service.asr]
recipe = "in/asr.toml"
audio = "in"
"""
FILES = {
    "old.yaml": "pipeline_parallel_size: '3'",
    "new.yaml": "sampler_type: TRTLLMSampler",
    "traffic.jsonl": '{"prompt": "a"}',
    "asr.toml": "",
}


def read(folder, policy, **files):
    for name in ("in", "local"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / "in" / name).write_text(files.get(name.partition(".")[0], text))
    (folder / "trtllm-gate.toml").write_text(policy)
    return read_services(folder / "trtllm-gate.toml")


def test_paths_are_relative_to_the_policy(tmp_path):
    chat, asr = read(tmp_path, MIGRATED)
    old, new = (for_version(chat.deployments, version) for version in ("1.0.0", "1.1.0rc2"))
    assert (old.model, old.gpus, old.options_file) == ("org/model", 6, tmp_path / "in/old.yaml")
    assert (new.model, new.settings) == (str(tmp_path / "local"), {"sampler_type": "TRTLLMSampler"})
    assert (for_version(asr.recipes, "0.16"), asr.audio) == (
        tmp_path / "in/asr.toml",
        tmp_path / "in",
    )


def test_the_digest_follows_every_range_and_not_the_folder(tmp_path):
    def digest(folder, **files):
        return read(tmp_path / folder, MIGRATED, **files)[0].digest

    assert digest("a") == digest("b", new="# ours\nsampler_type:   TRTLLMSampler")
    changed = [
        digest("c", new="a: 1"),
        digest("d", old="a: 1"),
        digest("e", traffic='{"prompt": ""}'),
    ]
    assert digest("a") not in changed


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0.dev1", "1.1.0rc3.post1", "1.1.0+cu130", "2.0"])
def test_two_halves_leave_no_version_out(version):
    assert covers("<1.1", version) == (version == "1.0.0") != covers(">=1.1", version)
    assert covers("<=1.1.0rc3", version) != covers(">1.1.0rc3", version)


def test_a_version_in_a_gap_has_no_command(tmp_path):
    chat, _ = read(tmp_path, MIGRATED.replace("<1.1", "1.0.*").replace(">=1.1", ">=1.3"))
    found = [bool(for_version(chat.deployments, it)) for it in ("1.0.1", "1.2.1", "1.3.0rc3")]
    assert found == [True, False, True]


MISTAKES = {
    "overlap": ("<1.1", "<=1.1", "'<=1.1' and '>=1.1' overlap: both hold 1.1"),
    "rc-overlap": ("<1.1", "<1.1.0rc5", "overlap"),
    "empty-range": ("<1.1", ">1.0,<0.9", "no version is in the range"),
    "no-range": ("<1.1", "old", "'old' is no range of versions"),
    "misspelt": ("requests", "request", "unknown key 'request'. Did you mean 'requests'?"),
    "plural": ("[service.chat]", "[services.chat]", "Did you mean 'service'?"),
    "no-name": ("[service.chat]", "[service]", "must be in a table with a name"),
    "odd-name": ("service.chat", 'service."a b"', "a name has at most"),
    "both": ('audio = "in"', 'serve = "x"', "either `serve`"),
    "stray": ('audio = "in"', 'weights = "real"', "'weights' does not go with 'recipe'"),
    "weights": ('requests = "in/traffic.jsonl"', 'weights = "reel"', "Did you mean 'real'?"),
    "no-yaml": ("old.yaml", "older.yaml", 'serve."<1.1": --extra_llm_api_options: there is no'),
    "no-model": ("/models/local", "/models/other", "name its folder or its Hugging Face id"),
    "no-requests": ("traffic.jsonl", "none.jsonl", "service.chat: .*none.jsonl: No such file"),
    "no-recipe": ("asr.toml", "none.toml", "service.asr: recipe: there is no file"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_named(tmp_path, case):
    right, wrong, complaint = MISTAKES[case]
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, MIGRATED.replace(right, wrong))
