"""The image models of tests/models/. Each has its published structure, and tiny images."""

from dataclasses import dataclass
from typing import Any

from trtllm_gate.testkit.models.architectures import ARCHITECTURES
from trtllm_gate.testkit.models.tokenizer import SIZE

_CLIP_COLOURS = {
    "image_mean": [0.48145466, 0.4578275, 0.40821073],
    "image_std": [0.26862954, 0.26130258, 0.27577711],
}
_TILINGS = [[56, 112], [112, 56], [112, 112]]


@dataclass(frozen=True)
class Family:
    text: dict[str, Any]  # the language model's config.json, at full size
    config: dict[str, Any]  # the rest of the whole model's
    processor: dict[str, Any]
    image_processor: dict[str, Any]
    tokens: tuple[str, ...]  # they follow the suite's own
    placeholder: str  # what stands for an image in a prompt
    nests_text: bool = True  # whether the language model has its own keys and tensor names
    unused: tuple[str, ...] = ()  # layers whose output the model does not read

    @property
    def class_name(self) -> str:
        return str(self.config["architectures"][0])


FAMILIES = {
    # Like Qwen/Qwen2.5-VL-3B-Instruct. An image takes a token for each 28 by 28 pixels, and rope
    # counts rows and columns within it.
    "qwen2.5-vl": Family(
        text=ARCHITECTURES["qwen2"].config | {"hidden_size": 512, "num_attention_heads": 4},
        config={
            "architectures": ["Qwen2_5_VLForConditionalGeneration"],
            "model_type": "qwen2_5_vl",
            "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]},
            **{"vision_start_token_id": SIZE, "vision_end_token_id": SIZE + 1},
            **{"vision_token_id": SIZE + 2, "image_token_id": SIZE + 3, "video_token_id": SIZE + 4},
            "vision_config": {
                **{"depth": 2, "hidden_size": 320, "num_heads": 4, "intermediate_size": 256},
                **{"out_hidden_size": 512, "hidden_act": "silu", "in_chans": 3, "patch_size": 14},
                **{"spatial_merge_size": 2, "temporal_patch_size": 2, "tokens_per_second": 2},
                **{"window_size": 56, "fullatt_block_indexes": [1]},
            },
        },
        processor={"processor_class": "Qwen2_5_VLProcessor"},
        image_processor={
            "image_processor_type": "Qwen2VLImageProcessor",
            **{"min_pixels": 56 * 56, "max_pixels": 224 * 224, **_CLIP_COLOURS},
            **{"patch_size": 14, "temporal_patch_size": 2, "merge_size": 2},
        },
        tokens=(
            *("<|vision_start|>", "<|vision_end|>", "<|vision_pad|>"),
            *("<|image_pad|>", "<|video_pad|>"),
        ),
        placeholder="<|vision_start|><|image_pad|><|vision_end|>",
        nests_text=False,
    ),
    # Like mistralai/Mistral-Small-3.1-24B-Instruct-2503. A text token ends each row of an image.
    "mistral3": Family(
        text=ARCHITECTURES["mistral-nemo"].config,
        config={
            "architectures": ["Mistral3ForConditionalGeneration"],
            "model_type": "mistral3",
            **{"image_token_index": SIZE, "spatial_merge_size": 2, "vision_feature_layer": -1},
            **{"multimodal_projector_bias": False, "projector_hidden_act": "gelu"},
            "vision_config": {
                **{"model_type": "pixtral", "num_hidden_layers": 2, "hidden_size": 128},
                **{"num_attention_heads": 2, "head_dim": 64, "intermediate_size": 256},
                **{"image_size": 224, "patch_size": 14, "hidden_act": "silu", "rope_theta": 1e4},
            },
        },
        processor={
            "processor_class": "PixtralProcessor",
            "patch_size": 14,
            "spatial_merge_size": 2,
        },
        image_processor={
            "image_processor_type": "PixtralImageProcessor",
            **{"size": {"longest_edge": 224}, "patch_size": 14, **_CLIP_COLOURS},
        },
        tokens=("[IMG]", "[IMG_BREAK]", "[IMG_END]"),
        placeholder="[IMG]",
    ),
    # Like llava-hf/llava-v1.6-mistral-7b-hf. CLIP sees the whole image, and then each tile of it.
    "llava-next": Family(
        text=ARCHITECTURES["mistral-nemo"].config,
        config={
            "architectures": ["LlavaNextForConditionalGeneration"],
            "model_type": "llava_next",
            **{"image_token_index": SIZE, "image_grid_pinpoints": _TILINGS},
            **{"vision_feature_layer": -2, "vision_feature_select_strategy": "default"},
            **{"projector_hidden_act": "gelu", "use_image_newline_parameter": True},
            "vision_config": {
                **{"model_type": "clip_vision_model", "num_hidden_layers": 2, "hidden_size": 128},
                **{"num_attention_heads": 2, "intermediate_size": 256},
                **{"image_size": 56, "patch_size": 14},
            },
        },
        processor={
            "processor_class": "LlavaNextProcessor",
            **{"patch_size": 14, "num_additional_image_tokens": 1},
            "vision_feature_select_strategy": "default",
        },
        image_processor={
            "image_processor_type": "LlavaNextImageProcessor",
            **{"size": {"shortest_edge": 56}, "crop_size": {"height": 56, "width": 56}},
            **{"image_grid_pinpoints": _TILINGS, **_CLIP_COLOURS},
        },
        tokens=("<image>",),
        placeholder="<image>",
        unused=("encoder.layers.1.",),
    ),
}
