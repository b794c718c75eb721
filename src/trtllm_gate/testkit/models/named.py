"""The model that a setup names.

| Name             | Model                                                                        |
|------------------|------------------------------------------------------------------------------|
| a key of `KINDS` | one of the suite's hand-made tiny models                                     |
| scripted         | a tiny Llama that recites thoughts and tool calls                            |
| table:NAME       | a tiny model of that entry in architectures.yaml                             |
| table-fp8:NAME   | the same with FP8 weights                                                    |
| images:NAME      | a tiny model of that family in images/families.py                            |
| like:MODEL       | a tiny model like that Hugging Face id or folder, with the model's tokenizer |
| tiny-like:MODEL  | the same with the suite's tokenizer                                          |
| fp8-like:MODEL   | the same with the suite's tokenizer and FP8 weights                          |
| fp8-own:MODEL    | the same with the model's tokenizer and FP8 weights                          |
| real:MODEL       | that text model itself. real-whisper:MODEL is the same for Whisper           |
"""

from trtllm_gate.testkit.checks.scenario import assert_happened
from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.fp8 import in_fp8
from trtllm_gate.testkit.models.images.model import tiny_image_model
from trtllm_gate.testkit.models.kinds import KINDS
from trtllm_gate.testkit.models.like.maker import load_like, tiny_like
from trtllm_gate.testkit.models.like.sensitivity import blind_spots
from trtllm_gate.testkit.models.llama import tiny_llama
from trtllm_gate.testkit.models.pretrained import load
from trtllm_gate.testkit.models.scripted import scripted_llama
from trtllm_gate.testkit.models.text import TextModel
from trtllm_gate.testkit.models.whisper import Whisper, tiny_whisper


def model_named(name: str) -> Whisper | TextModel:
    way, _, source = name.partition(":")
    if way in ("table", "table-fp8"):
        model = tiny_like(source, ARCHITECTURES[source].config)
        blind = blind_spots(model)
        assert_happened(not blind, f"the model would notice {' and '.join(blind)}")
        return in_fp8(model) if way == "table-fp8" else model
    if way == "images":
        return tiny_image_model(source)
    if way in ("like", "tiny-like", "fp8-like", "fp8-own"):
        own_tokenizer = way in ("like", "fp8-own")
        return load_like(source, own_tokenizer=own_tokenizer, quantized=way.startswith("fp8"))
    if way in ("real", "real-whisper"):
        return load("llama" if way == "real" else "whisper", source)
    if name == "scripted":
        return scripted_llama()
    kind = KINDS[name]
    return tiny_whisper(**kind.tiny) if kind.family == "whisper" else tiny_llama(**kind.tiny)
