"""Flags that stand apart from their program, or in shell that is hard to read."""

from pathlib import Path

import pytest
from preflight import releases

IMAGE = {"Dockerfile": 'FROM x\nENTRYPOINT ["trtllm-build"]'}
SCRIPT = {"entry.sh": 'exec trtllm-build --max_batch_size 1 "$@"'}
SCRIPT_IMAGE = {**SCRIPT, "Dockerfile": 'FROM x\nENTRYPOINT ["/app/entry.sh"]'}
POD = "containers:\n- image: ours\n  args: [--enable_xqa, disable]"


@pytest.fixture
def scan(preflight, old, new):
    return lambda files: preflight(old, new, releases.write(Path("app"), files), "--json")


@pytest.mark.parametrize(
    ("program", "name", "text"),
    [
        (IMAGE, "pod.yaml", POD),
        (SCRIPT_IMAGE, "pod.yaml", POD),
        (IMAGE, "compose.yaml", "services:\n  a:\n    command: --enable_xqa disable"),
        (IMAGE, "run.sh", "\n\ndocker run --rm -it -v a:b --gpus=all ours --enable_xqa disable"),
        (IMAGE, "ci.yml", "steps:\n- name: a\n  run: docker run ours --enable_xqa disable"),
        (IMAGE, "child.Dockerfile", 'FROM ours\n\nCMD ["--enable_xqa", "disable"]'),
        (SCRIPT, "all.sh", "\n\nbash tools/entry.sh --enable_xqa disable"),
        (SCRIPT, "Makefile", "\nall:\n\t./entry.sh --enable_xqa disable"),
        (SCRIPT, "pod.yaml", "image: a\ncommand: [/entry.sh]\nargs: [--enable_xqa, disable]"),
    ],
)
def test_arguments_reach_their_program(scan, program, name, text):
    result = scan({**program, name: text})
    assert result.breaking == [(3, "--enable_xqa")]
    assert [it["file"] for it in result["findings"] if it["breaking"]] == [f"app/{name}"]


@pytest.mark.parametrize(
    "other",
    ["args: [--maxmemory, 1gb]", "command: [python, tool.py, --enable_xqa, disable]"],
)
def test_another_containers_arguments_do_not_block(scan, other):
    assert scan({**IMAGE, "pod.yaml": other}).status == 0


@pytest.mark.parametrize("comment", ["`# two GPUs`", "`#a` `# it's b`", "$(: note)", "${IFS# a}"])
def test_comments_inside_a_command(scan, comment):
    script = f"trtllm-build --checkpoint_dir c \\\n  {comment} \\\n  --enable_xqa disable"
    assert scan({"a.sh": script}).breaking == [(3, "--enable_xqa")]


@pytest.mark.parametrize(
    "script",
    [
        "trtllm-build --max_batch_size $((1+)) --enable_xqa disable",
        "trtllm-build --checkpoint_dir `pwd \\\n --enable_xqa disable",
        'trtllm-build --checkpoint_dir "a \\\n --enable_xqa disable',
        "trtllm-build --checkpoint_dir ${a[ --enable_xqa disable",
        'A=(--max_batch_size $((1+)) --enable_xqa disable)\ntrtllm-build "${A[@]}"',
    ],
)
def test_shell_that_cannot_be_parsed_never_passes(scan, script):
    assert scan({"a.sh": script, "b.sh": "trtllm-build --max_batch_size 1"}).status in (1, 3)


def test_files_that_reach_the_library_only_through_others_are_read(scan):
    files = {
        "lib/__init__.py": "from .make import make",
        "lib/make.py": "import tensorrt_llm\ndef make(**k): return tensorrt_llm.LLM('m', **k)",
        "lib/deep/use.py": "from .. import make\nmake(quant_config=1)",
        "main.py": "from lib import (\n  make)\nmake(mixed_sampler=True)",
        "conftest.py": "import lib\n@pytest.fixture\ndef engine(): return lib.make()",
        "test_a.py": "def test_it(engine): engine.save('a')",
    }
    broken = {Path(it["file"]).name for it in scan(files)["findings"] if it["breaking"]}
    assert broken == {"use.py", "main.py", "test_a.py"}


def test_sides_may_be_written_as_for_check(preflight, old, new):
    Path("a.sh").write_text("trtllm-build --enable_xqa disable")
    assert preflight(f"source:{old}", f"source:{new}", "a.sh") == preflight(old, new, "a.sh")
