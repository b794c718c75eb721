import pytest
from rig.records import PASSED, failed, lacks, run_of

from trtllm_gate.reports.matrix import MatrixPlace, build_matrix, place


@pytest.mark.parametrize(
    ("area", "name", "expected"),
    [
        ("whisper", "test_a_b[float16-200-batch2]", ("a b: float16, 200 frames", "batch", 2)),
        ("whisper", "test_a[int8_128_mels-2798]", ("a: int8_128_mels", "frames", 2798)),
        ("sampling", "test_a[n32-llama]", ("a: llama", "n", 32)),
        ("kv_cache", "test_a[host_cache-33]", ("a: host_cache", "size", 33)),
        ("medusa", "test_a", ("a",)),
    ],
)
def test_an_id_gives_the_place(area, name, expected):
    assert place(f"tests/{area}/test_the_module.py::{name}", area) == MatrixPlace(
        "the module", *expected
    )


def test_every_test_has_a_cell():
    attempts = {
        "n1-x": PASSED,
        "x-n1": failed(),
        "n2-x": [failed(), PASSED],
        "n3-x": failed(known_issue="k"),
        "n4-x": lacks("medusa"),
        "n10-x": [],
    }
    tests = {f"tests/a/test_b.py::test_c[{name}]": each for name, each in attempts.items()}
    (table,) = build_matrix(run_of(dict.fromkeys(tests, PASSED)), run_of(tests))
    assert table.columns == [1, 2, 3, 4, 10]
    states = {cell.test: cell.candidate for cell in table.cells}
    assert (
        " ".join(map(states.get, tests)) == "passed failed intermittent known unsupported unknown"
    )


def test_each_architecture_has_a_row(check):
    names = [
        f"test_{it}[{model}]" for it in ("reuse", "mixed_batch") for model in ("qwen3", "phi3")
    ]
    old = {f"tests/models/test_text.py::{name}": PASSED for name in names}
    texts = check(run_of(old), run_of(old | {next(iter(old)): failed()}))[1]
    assert "| models: architectures | mixed batch | reuse |" in texts["report.md"]
    assert "| qwen3 | ✓ → ✓ | ✓ → ✗ |" in texts["report.md"]
    assert "<th>architectures</th><th>mixed batch</th><th>reuse</th>" in texts["report.html"]
