"""The cache's memory."""

from torch import Tensor, zeros

from trtllm_gate.simulator.network.engine import DEVICE, DTYPE, Engine


class Pool:
    """Keys and values by slot. A slot holds one block; position p of it is row slot * size + p."""

    def __init__(self, engine: Engine, slots: int, block_size: int) -> None:
        self.block_size = block_size
        shape = (len(engine.layers), 2, slots, block_size, engine.kv_heads, engine.head_size)
        self.data = zeros(shape, device=DEVICE, dtype=DTYPE)
        self._rows = self.data.flatten(2, 3)

    def rows(self, slots: list[int], start: int, stop: int) -> list[int]:
        size = self.block_size
        return [slots[at // size] * size + at % size for at in range(start, stop)]

    def write(self, layer: int, rows: Tensor, keys: Tensor, values: Tensor) -> None:
        self._rows[layer, 0, rows] = keys
        self._rows[layer, 1, rows] = values

    def read(self, layer: int, slots: Tensor) -> list[Tensor]:
        """For [sequences, blocks] slots: keys and values, [sequences, heads, positions, size]."""
        halves = (half.index_select(0, slots.flatten()) for half in self.data[layer])
        return [half.view(len(slots), -1, *half.shape[2:]).transpose(1, 2) for half in halves]

    def slot(self, number: int) -> Tensor:
        return self.data[:, :, number]

    def copy_rows(self, sources: list[int], targets: list[int]) -> None:
        self._rows[:, :, targets] = self._rows[:, :, sources]

    def copy_slots(self, sources: list[int], targets: list[int]) -> None:
        self.data[:, :, targets] = self.data[:, :, sources]
