"""Converts a Hugging Face folder with the release's own classes: `python convert.py MODEL OUT`.

It makes the calls of upstream's `convert_checkpoint.py` scripts, which a wheel does not have. It
runs as a process of its own, and imports nothing of the suite. Medusa's heads are in MODEL/medusa.
"""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

CLASSES = {"llama": "LLaMAForCausalLM", "qwen2": "QWenForCausalLM"}  # by model_type


def converted(folder: Path) -> Any:
    from tensorrt_llm import Mapping, models
    from tensorrt_llm.models.modeling_utils import QuantConfig

    options = {"dtype": "float16", "mapping": Mapping(), "quant_config": QuantConfig()}
    if (heads := folder / "medusa").exists():
        convert = models.MedusaForCausalLm.from_hugging_face
        # It takes any keyword, so only its source tells which of the two it reads.
        is_old = "'speculative_model'" in inspect.getsource(convert)
        keyword = "speculative_model" if is_old else "speculative_model_dir"
        return convert(str(folder), **options, **{keyword: heads})
    model_type = json.loads((folder / "config.json").read_text())["model_type"]
    return getattr(models, CLASSES[model_type]).from_hugging_face(str(folder), **options)


if __name__ == "__main__":
    source, output = sys.argv[1:]
    converted(Path(source)).save_checkpoint(output, save_config=True)
