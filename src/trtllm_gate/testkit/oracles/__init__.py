"""Oracles judge what a runtime returned, by the same model in float32 on the CPU."""
