"""`trtllm-serve`, `trtllm-bench`, their YAML, and the change of backend."""

from pathlib import Path

import pytest
from preflight import releases

ARGUMENTS = """
    from typing import ClassVar, Literal, Optional, Union
    from pydantic import BaseModel

    class Strict(BaseModel, extra="forbid"): ...

    class KvCacheConfig(Strict):
        dtype: Optional[Literal["auto", %(dtype)r]] = None
        %(kv)s: int = 0

    class Eagle(Strict):
        decoding_type: ClassVar[str] = "Eagle"
        layers: int = 1

    class Mtp(Strict):
        decoding_type: ClassVar[str] = "MTP"
        %(mtp)s: int = 1

    Speculative = Optional[Union[Eagle, Mtp]]

    class BaseLlmArgs(Strict):
        model: str
        backend: str = None
        kv_cache_config: KvCacheConfig = None
        speculative_config: Speculative = None

    class TrtLlmArgs(BaseLlmArgs):
        quant_config: dict = None

    class TorchLlmArgs(BaseLlmArgs):
        %(sampler)s: bool = False
"""
BEFORE = {"dtype": "fp8", "kv": "sinks", "mtp": "layers", "sampler": "enable_mixed_sampler"}
AFTER = {"dtype": "FP8", "kv": "window", "mtp": "depth", "sampler": "enable_other"}
OPTIONS = "kv_cache_config:\n  sinks: 1\n"


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    packages = ({**releases.NEW, "llmapi/args.py": ARGUMENTS % it} for it in (BEFORE, AFTER))
    files = (releases.distribution(package, "1.0.0") for package in packages)
    return [releases.write(tmp_path_factory.mktemp("side"), each) for each in files]


@pytest.fixture
def scan(preflight, sides):
    def run(files, *paths):
        releases.write(Path("app"), files)
        return preflight(*sides, *(paths or ["app"]), "--json")

    return run


def broken(result):
    return [(f["file"][4:], f["line"], f["name"]) for f in result["findings"] if f["breaking"]]


@pytest.mark.parametrize(
    ("command", "name", "said"),
    [
        ("trtllm-serve --port 1 model", "--port", "must come after the model"),
        ("trtllm-serve model --por 1", None, None),
        ("trtllm-serve /engines/chat", "--backend", "cannot load one"),
        ("docker run $image_name trtllm-serve $ENGINE_DIR", "--backend", "cannot load one"),
        ("trtllm-bench -m model latency", "latency", "no such subcommand"),
    ],
)
def test_ways_to_break(check, command, name, said):
    result = check(command, "a.sh")
    assert result.breaking == ([(1, name)] if name else [])
    assert (said or "both releases refuse") in result.out


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("trtllm-serve model", [("backend", "--backend")]),
        ("trtllm-bench --model m throughput --dataset d", [("default", "--chunks")]),
        ("trtllm-bench --model m throughput --no_chunks --dataset d", []),
        ("trtllm-bench --model m throughput --chunks", [("already-broken", "--dataset")]),
    ],
)
def test_changes_that_do_not_block(check, command, expected):
    result = check(command, "a.sh")
    assert (result.status, result.other, result.unresolved) == (0, expected, [])


@pytest.mark.parametrize(
    "command",
    [
        "trtllm-serve serve --trust_remote_code /engines/a --backend trt",
        "python -m tensorrt_llm.commands.serve model --backend=tensorrt",
    ],
)
def test_clean(check, new, command):
    result = check(command, "a.sh", sides=(new, new))
    assert (result.status, result["findings"], result.unresolved) == (0, [], [])


def test_options_break_on_their_own_lines(scan):
    options = """\
        enable_mixed_sampler: true
        cluster: {uri: x}
        kv_cache_config:
          dtype: fp8
          sinks: 4
        speculative_config: {decoding_type: MTP,
                             layers: 2}
        quant_config: {}
    """
    result = scan({"a.sh": "trtllm-serve m --config=o.yaml", "o.yaml": options}, "app/a.sh")
    assert [(line, name) for _, line, name in broken(result)] == [
        (1, "enable_mixed_sampler"),
        (4, "kv_cache_config.dtype"),
        (5, "kv_cache_config.sinks"),
        (7, "speculative_config.layers"),
    ]
    assert {f["file"] for f in result["findings"]} == {"app/o.yaml"}
    assert result.other == [("already-broken", "quant_config")]


@pytest.mark.parametrize(("flag", "key"), [("--backend trt", ""), ("", "backend: tensorrt")])
def test_the_backend_decides_which_options_exist(scan, flag, key):
    options = f"quant_config: {{any: 1}}\nenable_mixed_sampler: true\n{key}"
    result = scan({"a.sh": f"trtllm-serve m {flag} --config o.yaml", "o.yaml": options})
    assert (broken(result), result.other) == ([("o.yaml", 2, "enable_mixed_sampler")], [])


PLACES = {
    "heredoc": {"a.sh": f"cat >./o.yml<<END\n{OPTIONS}END\ntrtllm-serve m --config ./o.yml"},
    "heredoc to a variable": {"a.sh": f"cat <<END >$F\n{OPTIONS}END\ntrtllm-serve m --config $F"},
    "nested": {"a.sh": f'bash -c "cat >o.yml <<END\n{OPTIONS}END\ntrtllm-serve m --config o.yml"'},
    "unknown backend": {"a.sh": "trtllm-serve m --backend $B --config o.yml", "o.yml": OPTIONS},
    "echo": {
        "a.sh": 'echo kv_cache_config: >o\n\necho "  sinks: 1" >>o\ntrtllm-serve m --config o',
    },
    "tee": {"a.sh": f"tee /o.txt <<END >/dev/null\n{OPTIONS}END\ntrtllm-serve m --config /o.txt"},
    "beside the script": {"a.sh": 'trtllm-serve m --config "$HERE/c/o.yml"', "c/o.yml": OPTIONS},
    "mounted": {
        "compose.yml": "volumes: [./prod.yml:/o.yml:ro]\ncommand: trtllm-serve m --config /o.yml",
        "prod.yml": OPTIONS,
    },
    "config map": {
        "pod.yml": "command: [trtllm-serve, m, --config, /etc/llm/o.yaml]",
        "map.yml": "data:\n  o.yaml: |\n    kv_cache_config:\n      sinks: 1",
    },
    "with no command": {"values.yaml": "llm:\n  replicas: 2\n  kv_cache_config:\n    sinks: 1"},
    "document": {"a.md": f"For trtllm-serve:\n```yaml\n{OPTIONS}```"},
    "python dict": {"a.py": "import tensorrt_llm as t\nt.LLM('m', kv_cache_config={\n'sinks': 1})"},
}


@pytest.mark.parametrize("way", PLACES)
def test_options_are_found(scan, way):
    result = scan(PLACES[way])
    lines = (
        (name, *line)
        for name, text in PLACES[way].items()
        for line in enumerate(text.split("\n"), 1)
    )
    expected = [(name, number) for name, number, text in lines if "sinks" in text]
    assert [(file, line) for file, line, _ in broken(result)] == expected
    assert (result["unread"], result.other) == ([], [])


def test_each_command_gets_the_file_as_last_written(scan):
    write = "F=o.yml\ncat > $F <<END\n%s\nEND\ntrtllm-serve m --config $F %s\n"
    script = write % ("quant_config: {}", "--backend trt") + write % ("model: m", "")
    result = scan({"a.sh": script})
    assert (result.status, result["findings"]) == (0, [])


@pytest.mark.parametrize(
    ("model", "breaks"),
    [
        ("'/engines/chat/1-gpu'", True),
        ("f'{root}/llama_engine'", True),
        ("model=str(args.engine_dir)", True),
        ("'./trt_engines_bfloat16'", True),
        ("engine_args['name']", False),
        ("'built'", True),
        ("'acme/story-engine'", False),
        ("'/opt/engine/models/llama'", False),
        ("args.model", False),
    ],
)
def test_an_engine_cannot_follow_the_change_of_backend(check, model, breaks):
    releases.write(Path("built"), {"rank0.engine": ""})
    (finding,) = check(f"from tensorrt_llm import LLM\nLLM({model})")["findings"]
    assert (finding["kind"], finding["breaking"]) == ("backend", breaks)


def test_a_value_of_a_class_that_was_replaced(check, tmp_path):
    kind = "from enum import Enum\nclass Kind(Enum):\n    PAGED = 1\n"
    config = "from .%s import Kind\ndef configure(size, kind: Kind = None): ..."
    sides = []
    for home in ("native", "plain"):
        files = {"__init__.py": config % home, "native.py": kind, "plain.py": kind}
        files["mirror.py"] = "class PybindMirror: ...\nclass Kind(PybindMirror): ..."
        sides.append(releases.write(tmp_path / home, releases.distribution(files, "1.0.0")))
    source = """
        from tensorrt_llm import Kind, configure, mirror, native
        configure(1, kind=Kind.PAGED)
        configure(1, kind=native.Kind.PAGED)
        configure(1, native.Kind("paged"))
        configure(1, mirror.Kind())
    """
    assert [line for line, _ in check(source, sides=sides).breaking] == [3, 4]
