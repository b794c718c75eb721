"""The native half of the engine lane: TensorRT, upstream's plugins, and the runtime's operators."""


def install() -> None:
    """Registers the operators that only engines and their Python runtime use."""
