"""What the suite needs beside TensorRT-LLM."""

from packaging.requirements import Requirement

from trtllm_gate.suite_files import suite_root
from trtllm_gate.tomlfile import read_toml

# The other dependencies serve the command line alone, and could clash with a runtime's.
_HARNESS = ("filelock", "packaging", "psutil", "tomli")


def suite_requirements() -> list[str]:
    project = read_toml(suite_root() / "pyproject.toml")["project"]
    harness = [line for line in project["dependencies"] if Requirement(line).name in _HARNESS]
    return [*harness, *project["optional-dependencies"]["suite"]]
