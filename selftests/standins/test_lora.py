"""The adapter cache and LoRA's kernels, against the products written out."""

import pytest
import torch
from rig.bindings import request_of

from trtllm_gate.standins.bindings.enums import DataType
from trtllm_gate.standins.bindings.lora import LoraModule, PeftCacheManager
from trtllm_gate.standins.bindings.runtime_options import (
    BufferManager,
    ModelConfig,
    PeftCacheManagerConfig,
    WorldConfig,
)
from trtllm_gate.standins.kernels import lora

HIDDEN, RANK, ATTN_Q = 8, 2, 1
X = torch.randn(5, HIDDEN, generator=torch.Generator().manual_seed(99))


def matrices(task):
    a, b = torch.randn(2, RANK * HIDDEN, generator=torch.Generator().manual_seed(task))
    return a.view(RANK, HIDDEN), b.view(HIDDEN, RANK)


def adapted(rows, task):
    a, b = matrices(task)
    return rows @ a.T @ b.T


def request_for(task):
    weights = torch.cat([each.flatten() for each in matrices(task)])[None, None]
    config = torch.tensor([[[ATTN_Q, 0, RANK]]])
    return request_of(task, [1], lora_task_id=task, lora_weights=weights, lora_config=config)


@pytest.fixture
def cache():
    """With room for two adapters."""
    model = ModelConfig(10, 1, 1, 0, 2, HIDDEN, DataType.FLOAT)
    model.lora_modules = LoraModule.create_lora_modules(["attn_q"], HIDDEN, 16, 2, 2, 4)
    model.max_lora_rank = RANK
    config = PeftCacheManagerConfig(2 * RANK, 2 * RANK)
    return PeftCacheManager(config, model, WorldConfig(), BufferManager(0))


def pointers(cache, *tasks):
    requests = [request_for(task) for task in tasks]
    for request in requests:
        cache.add_request_peft(request)
    places = cache.ensure_batch(requests, [], False)
    return [[places[t][0].weights_in_pointer, places[t][0].weights_out_pointer, 0] for t in tasks]


def test_each_request_of_a_batch_gets_its_own_adapter_or_none(cache):
    first, second = pointers(cache, 1, 2)
    kinds, ranks = torch.tensor([0, 1, 1]), torch.tensor([RANK, 0, RANK])
    addresses, lengths = torch.tensor([*first, 0, 0, 0, *second]), torch.tensor([3, 9, 9])
    (output,) = lora.lora_grouped_gemm(
        X, kinds, [ranks], [addresses], lengths, [HIDDEN], False, True, RANK, 0, True
    )
    expected = [adapted(X[:3], 1), torch.zeros(1, HIDDEN), adapted(X[4:], 2)]
    torch.testing.assert_close(output, torch.cat(expected))


def test_the_kernels_for_cuda_graphs_sort_rows_by_slot(cache):
    a_weights, b_weights, _ = torch.tensor(pointers(cache, 1, 2)).T[:, None].contiguous()
    sizes = torch.empty(2, 1, 2, 3, dtype=torch.int32)
    x_at, middle_at, output_at, *strides, split = torch.empty(8, 1, 2, dtype=torch.int64)
    order, output = torch.tensor([4, 0, 2, 3, 1]), torch.empty(5, HIDDEN)
    sorted_x, middle = torch.empty_like(X), torch.empty(1, 5, RANK)
    slots = [torch.tensor(each) for each in ([1, 3], [RANK, RANK], [0, 1, 4], [HIDDEN], [0])]
    lora.lora_group_gemm_param_fill_row_reorder_fusion(
        *(*sizes, x_at, middle_at, output_at, *strides, split, sorted_x),
        *(2, RANK, HIDDEN, HIDDEN, 5, *slots, a_weights, b_weights),
        *(X, order, middle, output, X.dtype),
    )
    lora.lora_grouped_gemm_cuda_graph(
        *(*sizes, x_at, a_weights, middle_at, b_weights, output_at, 2),
        *(strides[0], *strides, None, None, split, X.dtype, 1),
    )
    expected = [adapted(X[4:], 1), adapted(X[[0, 2, 3]], 2), torch.zeros(1, HIDDEN)]
    torch.testing.assert_close(output, torch.cat(expected))


def test_only_an_adapter_that_is_done_is_evicted(cache):
    pointers(cache, 1, 2)
    with pytest.raises(RuntimeError, match="Cache is full"):
        pointers(cache, 3)
    cache.mark_request_done(request_for(2))
    pointers(cache, 3)
    assert [cache.is_task_cached_device(task) for task in (1, 2, 3)] == [True, False, True]
    with pytest.raises(RuntimeError, match="LoRA task 2 not found in cache"):
        cache.add_request_peft(request_of(9, [1], lora_task_id=2))


def test_the_scheduler_holds_back_a_third_adapter(cache):
    new = [request_for(task) for task in (2, 3, 1)]
    assert cache.with_room_for_adapters([request_for(1)], new) == [new[0], new[2]]
