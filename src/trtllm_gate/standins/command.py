"""What the wheel's `trtllm-NAME` scripts do: `python -m trtllm_gate.standins.command NAME ...`."""

import importlib
import sys

if __name__ == "__main__":
    name = sys.argv[1]
    sys.argv[:2] = [f"trtllm-{name}"]
    sys.exit(importlib.import_module(f"tensorrt_llm.commands.{name}").main())
