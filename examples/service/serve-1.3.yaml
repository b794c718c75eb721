sampler_type: TRTLLMSampler
guided_decoding_backend: xgrammar
kv_cache_config:
  free_gpu_memory_fraction: 0.8
