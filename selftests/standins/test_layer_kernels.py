"""The kernels of QK norm, rope, routing, experts and FP8, against plain torch."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import rms_norm

from trtllm_gate.standins.errors import NoStandIn
from trtllm_gate.standins.kernels import experts, layers, matmul, qk_norm, routing, triton_experts

TOKENS, WIDTH, INNER, EXPERTS, CHOSEN = 5, 16, 8, 8, 2
POSITIONS = torch.tensor([0, 1, 2, 70, 300], dtype=torch.int32)
ANGLES = POSITIONS[:, None] * 10000 ** (-torch.arange(32) / 32)


def drawn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def turned(heads):
    result = torch.complex(*heads.chunk(2, -1)) * torch.exp(1j * ANGLES[:, None])
    return torch.cat([result.real, result.imag], -1)


@pytest.mark.parametrize("has_yarn", [False, True])
def test_qk_norm_changes_queries_and_keys_and_not_values(has_yarn):
    qkv, (for_q, for_k) = drawn(TOKENS, 4 * 64).bfloat16(), drawn(2, 64).bfloat16()
    q, k, v = qkv.float().view(TOKENS, 4, 64).split([2, 1, 1], 1)
    rest = (1e-6, for_q, for_k, 10000.0, True, POSITIONS)
    qk_norm.fused_qk_norm_rope(
        qkv, 2, 1, 1, 64, *((64, *rest, 1, 0, 0, 1, True) if has_yarn else rest)
    )
    q, k = (turned(rms_norm(x, [64], w.float(), 1e-6)) for x, w in ((q, for_q), (k, for_k)))
    torch.testing.assert_close(
        qkv, torch.cat([q, k, v], 1).flatten(1).bfloat16(), atol=0.02, rtol=0.01
    )


def test_qk_norm_takes_only_bfloat16():
    qkv, weight = drawn(TOKENS, 3 * 64).half(), torch.ones(64).half()
    with pytest.raises(RuntimeError, match="qkv dtype"):
        qk_norm.fused_qk_norm_rope(qkv, 1, 1, 1, 64, 1e-6, weight, weight, 1e4, True, POSITIONS)


def test_flashinfer_rotates_in_place():
    q, k = drawn(TOKENS, 128), drawn(TOKENS, 64)
    right = [turned(each.view(TOKENS, -1, 64)).flatten(1) for each in (q, k)]
    table = torch.cat([ANGLES.cos(), ANGLES.sin()], -1)
    layers.apply_rope_with_cos_sin_cache_inplace(torch.arange(TOKENS), q, k, 64, table)
    torch.testing.assert_close([q, k], right)


def test_only_one_kind_of_routing_makes_its_weights_sum_to_one():
    logits = torch.tensor([[1.0, 5.0, 2.0, 2.0]]).log()
    logits[0, 3] -= 1e-6
    for operator, right in (
        (routing.default_moe_routing_op, [0.5, 0.2]),
        (routing.renorm_moe_routing_op, [5 / 7, 2 / 7]),
    ):
        chosen, weights = operator(logits, 2)
        assert chosen.tolist() == [[1, 2]]
        assert weights[0].tolist() == pytest.approx(right, abs=1e-5)
        with pytest.raises(RuntimeError, match="topk should be smaller"):
            operator(drawn(1, 16), 9)


@pytest.mark.parametrize("takes_logits", [True, False])
def test_deepseeks_routing_picks_groups_first_and_weighs_without_the_bias(takes_logits):
    scores = torch.tensor([[0.9, 0.1, 0.1, 0.4, 0.5, 0.2]])
    bias = torch.tensor([0, 0, 0, 0, 0.1, 0.3])
    given = (scores.logit(), bias) if takes_logits else (scores, scores + bias)
    weights, chosen = routing.noaux_tc_op(*given, 2, 1, 2, 2.5)
    assert chosen.tolist() == [[4, 5]]
    assert weights[0].tolist() == pytest.approx([2.5 * 5 / 7, 2.5 * 2 / 7])


@pytest.fixture
def mixture():
    """gpt-oss's experts, computed token by token."""
    x, logits = drawn(TOKENS, WIDTH), drawn(TOKENS, EXPERTS)
    gate, linear = drawn(2, EXPERTS, INNER, WIDTH)
    down, bias = drawn(EXPERTS, WIDTH, INNER), drawn(EXPERTS, WIDTH)
    right = torch.zeros(TOKENS, WIDTH)
    for token, (best, chosen) in enumerate(zip(*logits.topk(CHOSEN), strict=True)):
        for weight, expert in zip(best.softmax(0), chosen, strict=True):
            g, u = (gate[expert] @ x[token]).clamp(max=3), (linear[expert] @ x[token]).clamp(-3, 3)
            right[token] += weight * (
                down[expert] @ (g * (1.7 * g).sigmoid() * (u + 1)) + bias[expert]
            )
    return SimpleNamespace(**locals())


def run_cutlass(m, chosen, weights, ranks=(1, 0) * 3):
    runner = experts.FusedMoeRunner(*[torch.float32] * 3, False, False, False)
    tensors = torch.cat([m.linear, m.gate], 1), torch.zeros(EXPERTS, 2 * INNER), m.down, m.bias, []
    shape = [torch.full([EXPERTS], value) for value in (1.7, 1.0, 3.0)]
    last = False, False, [0, 0], experts.SWIGLU, None, None, None
    return runner.run_moe(m.x, chosen, weights, *tensors, None, True, *shape, *ranks, *last)


def test_cutlass_mixes_the_chosen_experts(mixture):
    chosen, weights = routing.renorm_moe_routing_op(mixture.logits, CHOSEN)
    torch.testing.assert_close(run_cutlass(mixture, chosen, weights), mixture.right)
    with pytest.raises(RuntimeError, match="token_selected_experts dtype"):
        run_cutlass(mixture, chosen.long(), weights)
    with pytest.raises(NoStandIn):
        run_cutlass(mixture, chosen, weights, ranks=(2, 0) * 3)


def test_triton_mixes_the_chosen_experts(mixture):
    weights, chosen, bits = triton_experts.topk(mixture.logits, CHOSEN)
    data, gather, scatter = triton_experts.routing_from_bitmatrix(
        bits, weights, chosen, EXPERTS, CHOSEN
    )
    first = torch.stack([mixture.gate, mixture.linear], 2).flatten(1, 2).mT
    activation = triton_experts.FusedActivation(None, (1.7, 3.0), 2)
    inner = triton_experts.matmul_ogs(
        mixture.x, first, None, data, gather, fused_activation=activation
    )
    output = triton_experts.matmul_ogs(
        inner, mixture.down.mT, mixture.bias, data, scatter_indx=scatter, gammas=data.gate_scal
    )
    torch.testing.assert_close(output, mixture.right)


def test_fp8_saturates_and_its_product_is_scaled():
    x, scale = torch.tensor([[1.0, 1000.0] * 8]), torch.tensor(0.5)
    quantized, _ = matmul.static_quantize_e4m3_per_tensor(x, scale)
    weight = torch.eye(16).to(quantized.dtype)
    product = matmul.cublas_scaled_mm(quantized, weight.T, scale, 6 * scale, None, torch.float32)
    assert product[0, :2].tolist() == [3, 448 * 0.5 * 3]
    with pytest.raises(RuntimeError, match="column-major"):
        matmul.cublas_mm(x, torch.eye(16), None, None)
