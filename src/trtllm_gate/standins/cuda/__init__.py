"""A GPU that is really the CPU. Work is done at once, so streams and events only keep time."""

from trtllm_gate.standins.cuda import device, libraries, tensors


def install() -> None:
    tensors.install()
    device.install()
    libraries.install()
