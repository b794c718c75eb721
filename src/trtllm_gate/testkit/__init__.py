"""All that a test calls. tests/README.md follows one test through it.

clients/    sending a `Request` to any runtime, and the `Reply` that comes back
models/     tiny models, and inputs for them
engines/    recipes, and building engines from them
oracles/    the same models in float32 on the CPU, which judge a runtime's tokens
checks/     the `assert_*` functions
scenarios/  requests and steps that several tests share
"""
