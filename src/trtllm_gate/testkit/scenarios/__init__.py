"""Requests and steps that several tests share. These modules may import tensorrt_llm."""
