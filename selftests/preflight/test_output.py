import re
from pathlib import Path

from preflight import releases

from trtllm_gate.commands import preflight as command

SCRIPT = "trtllm-build --enable_xqa disable\ntrtllm-build --max_batch_size 1 $MORE\n"


def test_terminal(preflight, old, new):
    Path("a.sh").write_text(SCRIPT)
    assert preflight(old, new, "a.sh").out.splitlines() == [
        "TensorRT-LLM 0.15.0 -> 1.0.0",
        "",
        "Pins:",
        "  torch: <=2.5.1 -> >=2.7.1",
        "",
        "Breaking:",
        "  a.sh:1: --enable_xqa: no such flag of trtllm-build",
        "",
        "Not breaking, but worth a look:",
        "  a.sh:1: --tokens_per_block: the default changes from 64 to 32",
        "",
        "Blocked: 1 breaking, 1 other, 1 unresolved (--unresolved lists them); "
        "2 uses of TensorRT-LLM in 1 file.",
    ]
    assert (
        "  a.sh:2: trtllm-build: has arguments" in preflight(old, new, "a.sh", "--unresolved").out
    )


def test_files_without_a_use_are_not_called_a_pass(preflight, old, new):
    Path("a.py").write_text("import torch")
    result = preflight(old, new, "a.py")
    assert result.out.splitlines()[-1] == "Nothing to check: no use of TensorRT-LLM in 1 file."
    assert result.status == 3


def test_a_pass_opens_with_what_it_does_not_vouch_for(preflight, old, new):
    Path("a.sh").write_text("trtllm-build --nonsense 1\ntrtllm-build --max_batch_size 1 $MORE\n")
    assert preflight(old, new, "a.sh").out.splitlines()[0] == (
        "TensorRT-LLM 0.15.0 -> 1.0.0: pass, "
        "with 1 unresolved and 1 line already broken on both sides"
    )


def test_repeats_are_grouped_but_each_breaking_line_is_listed(preflight, old, new):
    Path("a.sh").write_text("trtllm-build --enable_xqa disable\n" * 7)
    text = preflight(old, new, "a.sh").out
    assert (text.count("--enable_xqa"), text.count("--tokens_per_block")) == (7, 1)
    assert "64 to 32 [7 places: a.sh:1, a.sh:2, a.sh:3, a.sh:4, a.sh:5, ...]" in text


def test_json_keeps_its_public_keys(check):
    first = check(SCRIPT, "a.sh")["findings"][0]
    assert first.items() >= {"file": "a.sh", "line": 1, "name": "--enable_xqa"}.items()
    assert first["breaking"] is True


def test_annotations(preflight, old, new):
    Path("a.sh").write_text(SCRIPT)
    result = preflight(old, new, "a.sh", "--github")
    assert result.status == 1
    assert result.out.splitlines()[0] == (
        "::error file=a.sh,line=1,title=--enable_xqa::--enable_xqa: no such flag of trtllm-build"
    )


def test_names_stay_text(preflight, old, new):
    name = "::a,line=9\n::stop-commands::x%0A\x1b[2J##[error].sh"
    Path(name).write_text(SCRIPT)
    annotations = preflight(old, new, name, "--github").out
    assert "file=%3A%3Aa%2Cline=9%0A%3A%3Astop-commands%3A%3Ax%250A" in annotations
    text = preflight(old, new, name).out
    assert not [line for line in text.splitlines() if re.match(r"\s*::\w", line)]
    assert not [mark for mark in ("\x1b", "##[") if mark in text + annotations]


def test_without_a_path_the_suite_is_summarised(preflight, old, new, tmp_path, monkeypatch):
    use = "import tensorrt_llm\ntensorrt_llm.SamplingParams(beam_width=1)"
    suite = releases.write(tmp_path, {"tests/a.py": use, "fixtures/b.py": use, "docs/c.py": use})
    monkeypatch.setattr(command, "suite_root", lambda: suite)
    result = preflight(old, new)
    (line,) = [line for line in result.out.splitlines() if "beam_width" in line]
    assert (result.status, "[2 places: " in line) == (1, True)
