"""Upstream's TensorRT plugins, as layers of the graph."""
