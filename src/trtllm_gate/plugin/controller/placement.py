"""Which of a machine's GPUs each worker gets."""

from collections import Counter


class Placement:
    def __init__(self, devices: list[str], per_worker: int) -> None:
        """`devices` are named as CUDA_VISIBLE_DEVICES names them."""
        self._devices = devices
        # With too few, the tests that want more will not run, and the rest need only one.
        self._per_worker = per_worker if per_worker <= len(devices) else 1
        self._placed: dict[str, list[str]] = {}

    def place(self, worker: str) -> list[str]:
        """Most tests use only a worker's first GPU, so those are spread before the others are."""
        as_first = Counter(devices[0] for devices in self._placed.values())
        as_any = Counter(device for devices in self._placed.values() for device in devices)
        if not self._devices:
            return []
        first = min(self._devices, key=lambda device: (as_first[device], as_any[device]))
        others = sorted((d for d in self._devices if d != first), key=as_any.__getitem__)
        self._placed[worker] = [first, *others][: self._per_worker]
        return self._placed[worker]

    def release(self, worker: str) -> None:
        self._placed.pop(worker, None)
