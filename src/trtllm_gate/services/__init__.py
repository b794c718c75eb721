"""A team's services, as its policy describes them. docs/services.md is the manual.

This package only reads files. It needs no TensorRT-LLM, no torch and no pytest.
"""
