"""Options that a known issue says a release ignores."""

import pytest

from trtllm_gate.records.known_issues import read_issues
from trtllm_gate.util.errors import InputError

ISSUE = """
[[issue]]
id = "length"
feature = "A limit on the length"
link = "https://example.com/7"
versions = ">=1.0"
signature = "output-length"
evidence = "source"
tests = ["tests/*"]
ignores = %s
"""


@pytest.mark.parametrize(
    ("ignores", "said"),
    [
        ("{}", "missing key 'options'"),
        ('{ options = ["seed"] }', "write 'seed' as Class.keyword"),
        ('{ options = ["A.b"], backend = "torch" }', "'backend' must be"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, ignores, said):
    (tmp_path / "issues.toml").write_text(ISSUE % ignores)
    with pytest.raises(InputError, match=said):
        read_issues(tmp_path / "issues.toml")
