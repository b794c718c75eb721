"""Naming the cause behind a TensorRT-LLM log. `explain_text(text)` gives findings, cause first."""

from trtllm_gate.explain.findings import Finding, explain_stream, explain_text

__all__ = ["Finding", "explain_stream", "explain_text"]
