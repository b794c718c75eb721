"""LoRA's grouped matrix products. Adapters are reached by address: A [rank, in], B [out, rank]."""

from typing import Any

import torch
from torch import Tensor

from trtllm_gate.standins.cuda.graphs import kernel
from trtllm_gate.standins.cuda.memory import address_of, tensor_at
from trtllm_gate.standins.errors import NoStandIn, check, entry_point
from trtllm_gate.standins.kernels.attention import CONTEXT_REQUEST


@entry_point
def lora_grouped_gemm(
    x: Tensor,
    host_request_types: Tensor,
    ranks: list[Tensor],
    pointers: list[Tensor],
    host_context_lengths: Tensor,
    output_sizes: list[int],
    transpose_a: bool,
    transpose_b: bool,
    max_rank: int,
    weight_index: int,
    is_packed: bool,
) -> list[Tensor]:
    """One output for each module. A request has one rank and three pointers in each."""
    if (transpose_a, transpose_b, weight_index, is_packed) != (False, True, 0, True):
        raise NoStandIn("lora_grouped_gemm with that layout")
    kinds, lengths = host_request_types.tolist(), host_context_lengths.tolist()
    tokens = [lengths[at] if kinds[at] == CONTEXT_REQUEST else 1 for at in range(len(ranks[0]))]
    counts = f"lora tokens {sum(tokens)} input tokens {len(x)}"
    check(sum(tokens) == len(x), f"LoraParams and input dims don't match, {counts}")
    return [
        _adapt(x, tokens, rank.tolist(), pointer.view(-1, 3).tolist(), size)
        for rank, pointer, size in zip(ranks, pointers, output_sizes, strict=False)
    ]


@kernel
def _adapt(
    x: Tensor, tokens: list[int], ranks: list[int], pointers: list[list[int]], size: int
) -> Tensor:
    output = x.new_zeros(len(x), size)
    requests = zip(
        torch.split(x, tokens), torch.split(output, tokens), ranks, pointers, strict=True
    )
    for rows, result, rank, (a, b, _) in requests:
        if rank:
            reduced = _product(rows, tensor_at(a, x.dtype, (rank, x.shape[1])))
            result.copy_(_product(reduced, tensor_at(b, x.dtype, (size, rank))))
    return output


@kernel
def lora_group_gemm_param_fill_row_reorder_fusion(*arguments: Any) -> None:
    """For a CUDA graph: sort the rows by adapter slot, and describe each [module, slot] product."""
    in_sizes, out_sizes, a_at, middle_at, output_at = arguments[:5]
    a_stride, middle_stride, b_stride, output_stride, split_offsets, sorted_x = arguments[5:11]
    _, max_rank, output_width, hidden, batch = arguments[11:16]
    counts, ranks, first_rows, module_widths, module_columns = arguments[16:21]
    a_weights, b_weights = arguments[21:23]
    x, order, middle, output, dtype = arguments[23:]

    sorted_x.copy_(x[order])
    middle.zero_()
    output.zero_()
    split_offsets.zero_()
    for sizes, weights, shape in (
        (in_sizes, a_weights, (counts, ranks, hidden)),
        (out_sizes, b_weights, (counts, module_widths[:, None], ranks)),
    ):
        for axis, size in enumerate(shape):
            sizes[..., axis] = size
        sizes[weights == 0] = 0
    rows, modules = first_rows[: len(counts)].long(), torch.arange(len(module_widths))[:, None]
    a_at[:] = address_of(sorted_x) + rows * hidden * dtype.itemsize
    middle_at[:] = address_of(middle) + (modules * batch + rows) * max_rank * dtype.itemsize
    first_elements = rows * output_width + module_columns[:, None]
    output_at[:] = address_of(output) + first_elements * dtype.itemsize
    a_stride[:], middle_stride[:], b_stride[:] = hidden, max_rank, ranks
    output_stride[:] = output_width


@kernel
def lora_grouped_gemm_cuda_graph(*arguments: Any) -> None:
    """Compute the products that the kernel above described."""
    in_sizes, out_sizes, x_at, a_at, middle_at, b_at, output_at = arguments[:7]
    x_stride, a_stride, middle_stride, b_stride, output_stride = arguments[8:13]
    dtype = arguments[16]

    def multiply(sizes: Tensor, *matrices: tuple[Tensor, Tensor]) -> None:
        for problem, (m, n, k) in enumerate(sizes.view(-1, 3).tolist()):
            if m and n and k:
                left, right, result = (
                    _matrix(int(at.view(-1)[problem]), dtype, shape, int(stride.view(-1)[problem]))
                    for (at, stride), shape in zip(matrices, [(m, k), (n, k), (m, n)], strict=True)
                )
                result.copy_(_product(left, right))

    multiply(in_sizes, (x_at, x_stride), (a_at, a_stride), (middle_at, middle_stride))
    multiply(out_sizes, (middle_at, middle_stride), (b_at, b_stride), (output_at, output_stride))


def _matrix(address: int, dtype: torch.dtype, shape: tuple[int, int], stride: int) -> Tensor:
    extent = (shape[0] - 1) * stride + shape[1]
    return tensor_at(address, dtype, [extent]).as_strided(shape, (stride, 1))


def _product(rows: Tensor, weights: Tensor) -> Tensor:
    return (rows.float() @ weights.float().T).to(rows.dtype)
