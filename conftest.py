"""The suite runs under the harness that docs/harness.md describes."""

pytest_plugins = ["trtllm_gate.plugin"]
