"""Triton's templates, which only a source tree has."""

from pathlib import Path

import pytest
from preflight import releases

CONFIG = "tensorrt_llm/config.pbtxt"
PARAMETER = 'parameters: {\n  key: "%s"\n  value: { string_value: "${%s}" }\n}\n'
COMMON = "max_batch_size: ${triton_max_batch_size}\n" + PARAMETER % ("gpt_model_path", "engine_dir")
BEFORE = COMMON + PARAMETER % ("sinks", "sinks")
AFTER = COMMON + "data_type: ${table_type}\n" + PARAMETER % ("overlap", "overlap")
FILL = f"python3 tools/fill_template.py -i $REPO/{CONFIG} "
USUAL = FILL + "triton_max_batch_size:$N,engine_dir:/e"


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    name = f"triton_backend/all_models/inflight_batcher_llm/{CONFIG}"
    contents = ({"tensorrt_llm/__init__.py": "", name: text} for text in (BEFORE, AFTER))
    return [releases.write(tmp_path_factory.mktemp("tree"), files) for files in contents]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (USUAL + ",sinks:4", [(1, "sinks"), (1, "table_type")]),
        (f"{USUAL}\n{FILL} table_type:TYPE_FP16", []),
        (f"{USUAL},$MORE", []),
    ],
)
def test_filling_the_candidates_template(check, trees, script, expected):
    assert check(script, "a.sh", sides=trees).breaking == expected


def test_a_template_of_ones_own_does_not_change_with_the_release(check, trees):
    releases.write(Path("models"), {CONFIG: BEFORE})
    assert check(USUAL + ",sinks:4", "a.sh", sides=trees).breaking == []


def test_parameters_that_come_and_go_are_warnings(check, trees):
    result = check(BEFORE.replace("$", ""), "config.pbtxt", sides=trees)
    assert result.status == 0
    assert [(f["line"], f["name"]) for f in result["findings"]] == [(1, "overlap"), (7, "sinks")]


def test_without_templates_nothing_was_checked(check):
    result = check(USUAL, "a.sh")
    assert (result.status, result.unresolved) == (3, [1])
