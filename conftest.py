"""The suite, which runs under the harness that docs/harness.md describes.

tests/README.md            follows one test from its recipe to its verdict. Start there
tests/whisper/             Whisper. test_reported_case.py is the broadcast error of upstream's 2338
tests/medusa/              speculation. test_report.py is Medusa with a prompt table, at batch 2
tests/sampling/            n > 1 and every sampling option. test_reported_case.py is upstream's 6204
tests/kv_cache/            reuse, eviction and pauses. test_leaf.py is the assertion `isLeaf()`
tests/executor/            batching, cancelling and limits, on the Executor and the LLM class
tests/models/              each architecture, tiny. test_reported_case.py is Qwen3 with n = 32
tests/serve/ text/ lora/   trtllm-serve, text and guided decoding, and adapters
engines/                   recipes: a model, and the flags with which trtllm-build builds it
fixtures/setups/           every runtime that the suite starts
fixtures/*.py              the fixtures `engine`, `client` and `oracle`
fixtures/known_issues.toml the failures that each release is known to have
src/trtllm_gate/testkit/   all that a test calls: requests, clients, oracles and checks
"""

pytest_plugins = ["trtllm_gate.plugin"]
