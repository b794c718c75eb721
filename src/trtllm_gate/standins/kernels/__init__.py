"""The GPU kernels that the PyTorch backend launches, in plain torch."""

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.kernels import attention, layers, lora, qk_norm, sampling, triton
from trtllm_gate.standins.stubs import provide

OPERATORS = "torch.ops.trtllm"


def install() -> None:
    triton.install()
    provide("tensorrt_llm.bindings.internal.thop", attention.attention)
    provide(OPERATORS, attention.attention_inplace, sampling.logits_bitmask)
    provide(OPERATORS, lora.lora_grouped_gemm, lora.lora_grouped_gemm_cuda_graph)
    provide(OPERATORS, lora.lora_group_gemm_param_fill_row_reorder_fusion)
    provide(OPERATORS, qk_norm.fused_qk_norm_rope)
    provide(OPERATORS, attention_supports_nvfp4_output=always(False))
    provide("tensorrt_llm._torch.cute_dsl_kernels.argmax", layers.argmax)
    provide("flashinfer", __version__="0.6.0")
    provide("flashinfer.norm", layers.rmsnorm, layers.fused_add_rmsnorm)
    provide("flashinfer.activation", layers.silu_and_mul)
    provide(
        "flashinfer.sampling",
        sampling.softmax,
        sampling.top_k_mask_logits,
        sampling.top_p_renorm_probs,
        sampling.sampling_from_probs,
        sampling.top_k_sampling_from_probs,
        sampling.top_p_sampling_from_probs,
        sampling.top_k_top_p_sampling_from_logits,
    )
