enable_trtllm_sampler: true
guided_decoding_backend: xgrammar
kv_cache_config:
  free_gpu_memory_fraction: 0.8
