"""Files as people save them, and files that make no sense."""

import json
import os
import random
import textwrap
from pathlib import Path

import pytest
from preflight import releases
from preflight.test_build_commands import BREAKING
from preflight.test_deployments import DEPLOYMENTS
from preflight.test_python_code import CASES, HEAD

from trtllm_gate.preflight.scan.discovery import MAX_BYTES

SAMPLES = {name: textwrap.dedent(text) for name, text in (BREAKING | DEPLOYMENTS).items()}
SAMPLES["app.py"] = HEAD + "".join(
    map(textwrap.dedent, (CASES["results"], CASES["command string"]))
)
ALIASES = "a{0}: &a{0} {{moe_config: *a{1}, b: *a{1}, <<: [*a{1}, *a{1}]}}\n"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "accents": lambda text: (text + "\n# modèle\n").replace("my models", "modèles à").encode(),
    "no-break spaces": lambda text: text.replace(": ", ":\xa0").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_differently_reads_the_same(preflight, old, new, way):
    folder = releases.write(Path("mes modèles"), SAMPLES)
    clean = preflight(old, new, folder, "--json")
    for name, text in SAMPLES.items():
        is_refused = name.endswith(
            {"tabs": (".yaml", ".yml", ".ipynb"), "accents": ".ipynb"}.get(way, ())
        )
        (folder / name).write_bytes(text.encode() if is_refused else SAVED[way](text))
    assert preflight(old, new, folder, "--json") == clean
    assert {Path(finding["file"]).name for finding in clean["findings"]} == set(SAMPLES)


@pytest.mark.parametrize("seed", range(4))
def test_mangled_files_never_crash_the_scan(preflight, old, new, seed):
    rng, folder = random.Random(seed), Path("mangled")
    sources = [*SAMPLES.items(), *(("a.py", HEAD + textwrap.dedent(c)) for c in CASES.values())]
    noise = [*"\"'`\\$(){}[]<>|&;#=*\n é", "${", "<<", "--", "trtllm-build ", ""]
    for number in range(150):
        name, text = rng.choice(sources)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + rng.choice(noise) + text[at + rng.randint(0, 3) :]
        releases.write(folder, {f"{number}/{name}": text})
    result = preflight(old, new, folder, "--json")
    assert result.status == 1
    assert all(finding["line"] >= 1 for finding in result["findings"])


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.sh", 'X="trtllm-build --a"\n' + 'X="$X $X"\n' * 200 + "$X"),
        ("a.sh", "f() { f; f; trtllm-build --max_batch_size 1; }; f"),
        ("a.sh", "( " * 3000 + "trtllm-build --a" + " )" * 3000),
        ("a.py", 'x = "trtllm-build --a "\n' + "x = x + x\n" * 200),
        ("a.py", 'x = ["trtllm-build", "--a"]\n' + "x += x\n" * 200),
        ("a.py", "import tensorrt_llm as x\n" + "x = x.a()\n" * 3000),
        ("a.py", "import tensorrt_llm\nx = " + "1 + " * 20000 + "1"),
        ("a.yaml", "run: trtllm-build --a\nx:\n" + "- " * 2000),
        ("a.yaml", "kv_cache_config: &a {b: *a}"),
        ("a.yaml", "a0: &a0 {}\n" + "".join(ALIASES.format(n, n - 1) for n in range(1, 40))),
    ],
    ids=range(10),
)
def test_explosive_input_ends_without_a_silent_pass(check, name, source):
    result = check(source, name)
    assert result["findings"] or result["unresolved"] or result["unread"]


def test_a_file_over_the_limit(preflight, old, new):
    releases.write(Path("app"), {"big.py": "#" * (MAX_BYTES + 1), "small.py": ""})
    named = preflight(old, new, "app/big.py")
    assert (named.status, "big.py: larger than the limit of 2 MiB" in named.err) == (2, True)
    assert preflight(old, new, "app").status == 3


def test_a_notebook_may_be_larger_for_its_outputs(check):
    cell = {"cell_type": "code", "outputs": "x" * MAX_BYTES, "source": "import tensorrt_llm.hlapi"}
    assert check(json.dumps({"cells": [cell]}), "a.ipynb").breaking == [(1, "hlapi")]


def test_a_folder_is_searched_by_kind_of_file(preflight, old, new):
    command = "trtllm-build --enable_xqa disable\n"
    files = {
        "bin/build": "#!/usr/bin/env bash\n" + command,
        "gpu.Dockerfile": "RUN " + command,
        "ci.yml": "steps:\n  - run: " + command,
        "env/pyvenv.cfg": "",
        "env/a.sh": command,
        ".git/a.sh": command,
        "pyproject.toml": "[project]",
        "notes.rst": "Run\n" + command,
    }
    os.mkfifo(releases.write(Path("app"), files) / "pipe.sh")
    result = preflight(old, new, "app", "--json")
    assert {f["file"][4:] for f in result["findings"]} == {"bin/build", "gpu.Dockerfile", "ci.yml"}
    assert [(it["file"], it["line"]) for it in result["unresolved"]] == [("app/notes.rst", 2)]


@pytest.mark.parametrize(("path", "said"), [("nowhere", "no such file"), (".", "holds no Python")])
def test_a_path_with_nothing_to_scan_is_refused(preflight, old, new, path, said):
    result = preflight(old, new, path)
    assert (result.status, said in result.err) == (2, True)


def test_linked_folders_are_read_once_and_a_broken_link_is_reported(preflight, old, new):
    releases.write(Path(), {"app/a.py": "", "shared/b.sh": "trtllm-build --enable_xqa disable"})
    for link, target in {"app/lib": "../shared", "shared/loop": "../app", "app/c.sh": "x"}.items():
        Path(link).symlink_to(target)
    result = preflight(old, new, "app", "--json")
    assert [f["file"] for f in result["findings"] if f["breaking"]] == ["app/lib/b.sh"]
    assert [note["file"] for note in result["unread"]] == ["app/c.sh"]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("Jenkinsfile", "sh 'trtllm-serve model'"),
        ("pixi.toml", 'serve = "trtllm-serve model"'),
        ("broken.yaml", "run: trtllm-serve model\n  port: ["),
        ("broken.ipynb", '{"cells": [{"source": "import tensorrt_llm'),
        ("alias.sh", "alias serve='trtllm-serve model --port 1'"),
        ("lost.sh", "trtllm-serve model --config nowhere.yaml"),
    ],
)
def test_a_command_that_was_not_read_rules_out_a_pass(preflight, new, name, source):
    releases.write(Path("app"), {"fine.py": "import tensorrt_llm", name: source})
    result = preflight(new, new, "app", "--json")
    assert (result.status, [note["file"] for note in result["unread"]]) == (3, [f"app/{name}"])


def test_mentions_alone_are_not_a_pass(check):
    result = check("python -c 'import tensorrt_llm'", "a.sh")
    assert (result.status, result.unresolved) == (3, [1])


def test_scanned_files_are_not_run(check):
    check("touch ran; trtllm-build --max_batch_size $(touch ran)", "a.sh")
    check("import tensorrt_llm\nopen('ran', 'w')")
    assert not Path("ran").exists()
