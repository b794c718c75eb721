"""A source target gets those of its own requirements that it imports and we do not replace."""

import pytest

from trtllm_gate.standins.requirements import requirements
from trtllm_gate.util.errors import InputError

LISTED = [
    "transformers==5.5.3",
    "numpy>=2,<2.4",
    "Pillow",
    "new-package~=1.0",
    "torch==2.9.1",
    "mpi4py",
    "wheel",
    "click_option_group",
    'zmq-for-windows; sys_platform == "win32"',
]
WANTED = ["transformers==5.5.3", "numpy<2.4,>=2", "Pillow", "new-package~=1.0", "aiohttp"]


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tensorrt_llm/bench").mkdir(parents=True)
    (tmp_path / "tensorrt_llm/bench/run.py").write_text("import click_option_group")
    imported = ["transformers", "numpy", "PIL", "torch", "mpi4py", "aiohttp", "zmq_for_windows"]
    lines = [*(f"import {name}" for name in imported), "def f():", "    from new_package import g"]
    (tmp_path / "tensorrt_llm/__init__.py").write_text("\n".join(lines))
    return tmp_path


def test_a_checkout_lists_them_in_requirements_txt(tree):
    lines = ["-c constraints.txt", "", "# a remark", *(f"{line}  # why" for line in LISTED)]
    (tree / "requirements.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert requirements(tree) == WANTED


def test_a_wheel_lists_them_in_its_metadata(tree):
    lines = [f"Requires-Dist: {line}" for line in [*LISTED, 'numpy==1; extra == "devel"']]
    (tree / "tensorrt_llm-1.4.0.dist-info").mkdir()
    (tree / "tensorrt_llm-1.4.0.dist-info/METADATA").write_text("\n".join(lines))
    assert requirements(tree) == WANTED


def test_a_release_that_lists_none_is_refused(tree):
    with pytest.raises(InputError, match=r"put the release's requirements\.txt there"):
        requirements(tree)
