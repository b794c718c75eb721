# The architectures that tests/models/ runs. Each entry has the facts of one published config.json,
# at full size: the suite shrinks them as it does for --llm-like. An entry's name is in its test ids.
#
#   like:     the model whose facts these are
#   default:  true if it runs without --extended. Each entry costs one start of a runtime.
#   fp8:      true if it also runs with FP8 weights, under --extended: one of each dense family

qwen3:
  like: Qwen/Qwen3-8B
  fp8: true
  default: true
  config: &qwen3 {
    architectures: [Qwen3ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 36, hidden_size: 4096, intermediate_size: 12288, hidden_act: silu,
    num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, attention_bias: false,
    max_position_embeddings: 40960, rope_theta: 1000000, rope_scaling: null, rms_norm_eps: 1.0e-6,
    use_sliding_window: false, sliding_window: null, max_window_layers: 36}

qwen3-yarn:
  like: Qwen/Qwen3-8B, with the lines that its model card adds for long texts
  config: {
    <<: *qwen3, max_position_embeddings: 131072,
    rope_scaling: {rope_type: yarn, factor: 4.0, original_max_position_embeddings: 32768}}

qwen3-moe:
  like: Qwen/Qwen3-30B-A3B
  default: true
  config: {
    <<: *qwen3, architectures: [Qwen3MoeForCausalLM],
    num_hidden_layers: 48, max_window_layers: 48, hidden_size: 2048, intermediate_size: 6144,
    num_key_value_heads: 4, num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768,
    norm_topk_prob: true, decoder_sparse_step: 1, mlp_only_layers: []}

gemma3:
  like: google/gemma-3-1b-it
  fp8: true
  default: true
  config: {
    architectures: [Gemma3ForCausalLM], torch_dtype: bfloat16,
    num_hidden_layers: 26, hidden_size: 1152, intermediate_size: 6912, rms_norm_eps: 1.0e-6,
    hidden_activation: gelu_pytorch_tanh, num_attention_heads: 4, num_key_value_heads: 1,
    head_dim: 256, query_pre_attn_scalar: 256, attention_bias: false, max_position_embeddings: 32768,
    rope_theta: 1000000, rope_local_base_freq: 10000, rope_scaling: null, sliding_window: 512,
    sliding_window_pattern: 6, attn_logit_softcapping: null, final_logit_softcapping: null}

gemma3-27b:
  like: the language model of google/gemma-3-27b-it
  config: {
    architectures: [Gemma3ForCausalLM], torch_dtype: bfloat16,
    num_hidden_layers: 62, hidden_size: 5376, intermediate_size: 21504, num_attention_heads: 32,
    num_key_value_heads: 16, head_dim: 128, query_pre_attn_scalar: 168, sliding_window: 1024,
    rope_scaling: {rope_type: linear, factor: 8.0}}

deepseek-v3:
  like: deepseek-ai/DeepSeek-V3
  default: true
  config: {
    architectures: [DeepseekV3ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 61, hidden_size: 7168, intermediate_size: 18432, hidden_act: silu,
    num_attention_heads: 128, num_key_value_heads: 128, attention_bias: false, rms_norm_eps: 1.0e-6,
    q_lora_rank: 1536, kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64,
    v_head_dim: 128, max_position_embeddings: 163840, rope_theta: 10000,
    rope_scaling: {type: yarn, factor: 40, original_max_position_embeddings: 4096, beta_fast: 32,
      beta_slow: 1, mscale: 1.0, mscale_all_dim: 1.0},
    n_routed_experts: 256, n_shared_experts: 1, num_experts_per_tok: 8, moe_intermediate_size: 2048,
    n_group: 8, topk_group: 4, routed_scaling_factor: 2.5, norm_topk_prob: true,
    scoring_func: sigmoid, topk_method: noaux_tc, first_k_dense_replace: 3, moe_layer_freq: 1,
    num_nextn_predict_layers: 1}

gpt-oss:
  like: openai/gpt-oss-20b, without its MXFP4
  default: true
  config: {
    architectures: [GptOssForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 24, hidden_size: 2880, intermediate_size: 2880, hidden_act: silu,
    num_attention_heads: 64, num_key_value_heads: 8, head_dim: 64, attention_bias: true,
    rms_norm_eps: 1.0e-5, sliding_window: 128, max_position_embeddings: 131072, rope_theta: 150000,
    rope_scaling: {rope_type: yarn, factor: 32.0, original_max_position_embeddings: 4096,
      beta_fast: 32.0, beta_slow: 1.0, truncate: false},
    initial_context_length: 4096, num_local_experts: 32, num_experts_per_tok: 4,
    experts_per_token: 4, swiglu_limit: 7.0}

llama3:
  like: meta-llama/Llama-3.2-1B-Instruct
  fp8: true
  config: {
    architectures: [LlamaForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: true,
    num_hidden_layers: 16, hidden_size: 2048, intermediate_size: 8192, hidden_act: silu,
    num_attention_heads: 32, num_key_value_heads: 8, head_dim: 64, attention_bias: false,
    mlp_bias: false, rms_norm_eps: 1.0e-5, max_position_embeddings: 131072, rope_theta: 500000.0,
    rope_scaling: {rope_type: llama3, factor: 32.0, low_freq_factor: 1.0, high_freq_factor: 4.0,
      original_max_position_embeddings: 8192}}

mistral:
  like: mistralai/Mistral-7B-v0.1
  config: &mistral {
    architectures: [MistralForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 32, hidden_size: 4096, intermediate_size: 14336, hidden_act: silu,
    num_attention_heads: 32, num_key_value_heads: 8, rms_norm_eps: 1.0e-5,
    max_position_embeddings: 32768, rope_theta: 10000.0, sliding_window: 4096}

mistral-nemo:
  like: mistralai/Mistral-Nemo-Instruct-2407
  fp8: true
  config: {
    <<: *mistral, num_hidden_layers: 40, hidden_size: 5120, head_dim: 128,
    max_position_embeddings: 131072, rope_theta: 1000000.0, sliding_window: null}

mixtral:
  like: mistralai/Mixtral-8x7B-Instruct-v0.1
  config: {
    <<: *mistral, architectures: [MixtralForCausalLM], rope_theta: 1000000.0, sliding_window: null,
    num_local_experts: 8, num_experts_per_tok: 2}

qwen2:
  like: Qwen/Qwen2.5-0.5B-Instruct
  fp8: true
  config: &qwen2 {
    architectures: [Qwen2ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: true,
    num_hidden_layers: 24, hidden_size: 896, intermediate_size: 4864, hidden_act: silu,
    num_attention_heads: 14, num_key_value_heads: 2, rms_norm_eps: 1.0e-6,
    max_position_embeddings: 32768, rope_theta: 1000000.0, use_sliding_window: false,
    sliding_window: 32768, max_window_layers: 21}

qwen2-yarn:
  like: Qwen/Qwen2.5-0.5B-Instruct, with the lines that larger Qwen2.5 models add for long texts
  config: {
    <<: *qwen2, max_position_embeddings: 131072,
    rope_scaling: {type: yarn, factor: 4.0, original_max_position_embeddings: 32768}}

qwen2-moe:
  like: Qwen/Qwen1.5-MoE-A2.7B
  config: {
    <<: *qwen2, architectures: [Qwen2MoeForCausalLM], tie_word_embeddings: false,
    hidden_size: 2048, intermediate_size: 5632, num_attention_heads: 16, num_key_value_heads: 16,
    max_position_embeddings: 8192, num_experts: 60, num_experts_per_tok: 4, norm_topk_prob: false,
    moe_intermediate_size: 1408, shared_expert_intermediate_size: 5632, decoder_sparse_step: 1}

phi4:
  like: microsoft/phi-4
  fp8: true
  config: {
    architectures: [Phi3ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 40, hidden_size: 5120, intermediate_size: 17920, hidden_act: silu,
    num_attention_heads: 40, num_key_value_heads: 10, attention_bias: false, rms_norm_eps: 1.0e-5,
    max_position_embeddings: 16384, original_max_position_embeddings: 16384, rope_theta: 250000,
    rope_scaling: null, sliding_window: null}

starcoder2:
  like: bigcode/starcoder2-7b
  fp8: true
  config: {
    architectures: [Starcoder2ForCausalLM], torch_dtype: bfloat16,
    num_hidden_layers: 32, hidden_size: 4608, intermediate_size: 18432, mlp_type: default,
    hidden_act: gelu_pytorch_tanh, num_attention_heads: 36, num_key_value_heads: 4, use_bias: true,
    norm_type: layer_norm, norm_epsilon: 1.0e-5, max_position_embeddings: 16384,
    rope_theta: 1000000, sliding_window: 4096}

nemotron:
  like: nvidia/Minitron-4B-Base
  fp8: true
  config: {
    architectures: [NemotronForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 32, hidden_size: 3072, intermediate_size: 9216, hidden_act: relu2,
    num_attention_heads: 24, num_key_value_heads: 8, norm_eps: 1.0e-5,
    max_position_embeddings: 4096, rope_theta: 10000, partial_rotary_factor: 0.5}

exaone4:
  like: LGAI-EXAONE/EXAONE-4.0-32B
  fp8: true
  config: {
    architectures: [Exaone4ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 4, hidden_size: 5120, intermediate_size: 27392, hidden_act: silu,
    num_attention_heads: 40, num_key_value_heads: 8, head_dim: 128, rms_norm_eps: 1.0e-5,
    max_position_embeddings: 131072, rope_theta: 1000000,
    rope_scaling: {rope_type: llama3, factor: 16.0, low_freq_factor: 1.0, high_freq_factor: 4.0,
      original_max_position_embeddings: 8192},
    sliding_window: 4096, sliding_window_pattern: LLLG,
    # The published model has these four layers 16 times.
    layer_types: [sliding_attention, sliding_attention, sliding_attention, full_attention]}

seed-oss:
  like: ByteDance-Seed/Seed-OSS-36B-Instruct
  fp8: true
  config: {
    architectures: [SeedOssForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 64, hidden_size: 5120, intermediate_size: 27648, hidden_act: silu,
    num_attention_heads: 80, num_key_value_heads: 8, head_dim: 128, attention_bias: true,
    attention_out_bias: false, mlp_bias: false, rms_norm_eps: 1.0e-6,
    max_position_embeddings: 524288, rope_theta: 10000000.0, rope_scaling: {rope_type: default}}

glm4-moe:
  like: zai-org/GLM-4.5
  config: {
    architectures: [Glm4MoeForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: false,
    num_hidden_layers: 92, hidden_size: 5120, intermediate_size: 12288, hidden_act: silu,
    num_attention_heads: 96, num_key_value_heads: 8, head_dim: 128, attention_bias: true,
    use_qk_norm: true, rms_norm_eps: 1.0e-5, max_position_embeddings: 131072, rope_theta: 1000000,
    rope_scaling: null, partial_rotary_factor: 0.5, n_routed_experts: 160, n_shared_experts: 1,
    num_experts_per_tok: 8, moe_intermediate_size: 1536, n_group: 1, topk_group: 1,
    routed_scaling_factor: 2.5, norm_topk_prob: true, first_k_dense_replace: 3,
    num_nextn_predict_layers: 1}

hunyuan:
  like: tencent/Hunyuan-7B-Instruct
  fp8: true
  config: &hunyuan {
    architectures: [HunYuanDenseV1ForCausalLM], torch_dtype: bfloat16, tie_word_embeddings: true,
    num_hidden_layers: 32, hidden_size: 4096, intermediate_size: 14336, hidden_act: silu,
    num_attention_heads: 32, num_key_value_heads: 8, head_dim: 128, attention_head_dim: 128,
    attention_bias: false, mlp_bias: false, use_qk_norm: true, norm_type: rms, rms_norm_eps: 1.0e-5,
    use_cla: false, max_position_embeddings: 32768, rope_theta: 10000.0,
    rope_scaling: {type: dynamic, alpha: 1000.0, factor: 1.0, beta_fast: 32, beta_slow: 1,
      mscale: 1.0, mscale_all_dim: 1.0}}

hunyuan-moe:
  like: tencent/Hunyuan-A13B-Instruct
  config: {
    <<: *hunyuan, architectures: [HunYuanMoEV1ForCausalLM], intermediate_size: 3072,
    num_experts: 64, moe_layer_num_skipped: 0, use_mixed_mlp_moe: true,
    # The published file has each of these once for every layer.
    moe_topk: 8, moe_intermediate_size: 3072, num_shared_expert: 1}
