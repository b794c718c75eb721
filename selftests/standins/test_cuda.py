"""Addresses and CUDA graphs."""

import pytest
import torch

from trtllm_gate.standins.cuda import graphs
from trtllm_gate.standins.cuda.memory import address_of, tensor_at


def test_an_address_inside_a_tensor_gives_a_view_of_it():
    whole = torch.arange(12, dtype=torch.int32)
    view = tensor_at(address_of(whole) + 16, torch.int32, (2, 2))
    view += 100
    assert whole[3:9].tolist() == [3, 104, 105, 106, 107, 8]


def test_memory_beyond_a_tensor_or_freed_is_an_illegal_access():
    large = torch.empty(1 << 23, dtype=torch.uint8)
    address = address_of(large)
    with pytest.raises(RuntimeError, match="illegal memory access"):
        tensor_at(address + 1, torch.uint8, large.shape)
    del large
    with pytest.raises(RuntimeError, match="illegal memory access"):
        tensor_at(address, torch.uint8)


def captured(function):
    graph = graphs.CUDAGraph()
    with torch.inference_mode(), graphs.graph(graph):
        return graph, function()


def test_a_replay_reads_new_contents_but_keeps_pythons_values():
    inputs = {"x": torch.ones(2, 3), "scale": 2}
    x = inputs["x"]
    graph, result = captured(lambda: (inputs["x"].t().reshape(6) * inputs["scale"])[1:].cumsum(0))
    x.copy_(torch.arange(6).view(2, 3))
    inputs.update(x=torch.zeros(2, 3), scale=5)
    graph.replay()
    assert torch.equal(result, (x.t().reshape(6) * 2)[1:].cumsum(0))


def test_a_kernel_decides_afresh_in_each_replay():
    first = graphs.kernel(lambda values, count: values[: int(count)].sum())
    count = torch.tensor(1)
    graph, result = captured(lambda: first(torch.arange(1, 5), count) + 100)
    count.fill_(3)
    graph.replay()
    assert result == 106


def test_a_host_function_runs_at_each_replay_and_not_at_capture():
    calls = []
    graph, _ = captured(lambda: graphs.launch_hostfunc(0, False, calls.append, "replayed"))
    assert graphs.launch_hostfunc(0, True, calls.append, "at once") is None
    graph.replay()
    assert calls == ["at once", "replayed"]
