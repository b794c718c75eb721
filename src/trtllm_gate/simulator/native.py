"""TensorRT's errors about shapes, raised and logged as the C++ runtime does it."""

from trtllm_gate.standins.errors import log


class InvalidShape(RuntimeError):
    """TensorRT logs what is wrong with the shapes. The caller learns only that something is."""

    def __init__(self, detail: str) -> None:
        log("ERROR", f"IExecutionContext::inferShapes: Error Code 7: Internal Error ({detail})")
        super().__init__("Invalid input shape")


def broadcast(left: int, right: int) -> None:
    if left != right and 1 not in (left, right):
        sizes = f"{left} != {right} && {left} != 1 && {right} != 1"
        raise InvalidShape(f"Broadcast has incompatible dimensions: {sizes}.")
