from pathlib import Path

import tools

# pytest names this folder `tools` too, which would hide the real one.
tools.__path__ = [*tools.__path__, str(Path(__file__).parents[2] / "tools")]
