"""The GPU kernels that the PyTorch backend launches, in plain torch."""

from types import SimpleNamespace

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.cuda.libraries import cudaError_t
from trtllm_gate.standins.kernels import (
    attention,
    experts,
    images,
    latent_attention,
    latent_cache,
    layers,
    lora,
    matmul,
    qk_norm,
    routing,
    sampling,
    triton,
    triton_experts,
)
from trtllm_gate.standins.stubs import provide

OPERATORS = "torch.ops.trtllm"


def install() -> None:
    triton.install()
    images.install()
    _install_matrix_products()
    _install_experts()
    _install_latent_attention()
    provide("tensorrt_llm.bindings.internal.thop", attention.attention)
    provide(OPERATORS, attention.attention_inplace, sampling.logits_bitmask)
    provide(OPERATORS, lora.lora_grouped_gemm, lora.lora_grouped_gemm_cuda_graph)
    provide(OPERATORS, lora.lora_group_gemm_param_fill_row_reorder_fusion)
    provide(OPERATORS, qk_norm.fused_qk_norm_rope)
    provide(OPERATORS, attention_supports_nvfp4_output=always(False))
    provide("tensorrt_llm._torch.cute_dsl_kernels.argmax", layers.argmax)
    provide("flashinfer", __version__="0.6.0")
    provide("flashinfer.norm", layers.rmsnorm, layers.fused_add_rmsnorm)
    provide("flashinfer.rope", layers.apply_rope_with_cos_sin_cache_inplace)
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


def _install_matrix_products() -> None:
    provide(OPERATORS, matmul.cublas_mm, matmul.cublas_scaled_mm, matmul.tinygemm2)
    provide(OPERATORS, dsv3_router_gemm_op=matmul.deepseek_gemm)
    provide(OPERATORS, dsv3_fused_a_gemm_op=matmul.deepseek_gemm)
    provide("torch.ops.tensorrt_llm", matmul.static_quantize_e4m3_per_tensor)


def _install_experts() -> None:
    triton_experts.install()
    provide(OPERATORS, routing.default_moe_routing_op, routing.renorm_moe_routing_op)
    provide(OPERATORS, routing.noaux_tc_op)
    provide("torch.classes.trtllm", experts.FusedMoeRunner)
    provide("tensorrt_llm.bindings.internal.runtime", delay_kernel=always(None))  # for tuning
    # These models set up memory for sums across GPUs even on one, and then never use it.
    success = cudaError_t.cudaSuccess
    provide("cuda.cudart", cudaMemset=always((success,)), cudaIpcMemHandle_t=SimpleNamespace)
    provide("cuda.cudart", cudaIpcGetMemHandle=always((success, SimpleNamespace(reserved=b""))))
    provide("tensorrt_llm.bindings.internal.runtime", lamport_initialize=always(None))


def _install_latent_attention() -> None:
    provide(
        OPERATORS,
        latent_cache.mla_rope_generation,
        latent_cache.mla_rope_append_paged_kv_assign_q,
        latent_cache.load_paged_kv_cache_for_mla,
        latent_cache.load_chunked_kv_cache_for_mla,
        latent_cache.set_paged_kv_cache_for_mla,
        latent_cache.set_chunked_kv_cache_for_mla,
        latent_attention.merge_chunked_attention_for_mla,
    )
