"""The real command line, with a throw-away suite in place of ours."""

import sys

from rig import finish

CLI = """
import pathlib, sys
from trtllm_gate import cli
from trtllm_gate.storage import suite as suite_files
suite_files.suite_root = lambda: pathlib.Path(sys.argv[1])
{patch}
status = cli.main(sys.argv[2:])
assert not {{"torch", "tensorrt_llm", "pytest"}} & set(sys.modules)
sys.exit(status)
"""


def start(suite, *args, patch="", **env):
    program = CLI.format(patch=patch)
    return suite.spawn([sys.executable, "-c", program, str(suite.root), *args], suite.base, env)


def gate(suite, *args, **env):
    out = args[args.index("--out") + 1] if "--out" in args else ""
    return finish(start(suite, *args, **env), suite.base / out)
