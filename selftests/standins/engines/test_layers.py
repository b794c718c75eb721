"""Each layer, built, serialized, loaded and run, gives what plain torch gives."""

import pytest
import torch
from rig.networks import Network, ints, random, run
from torch.nn import functional
from torch.testing import assert_close

from trtllm_gate.standins.engines import tensorrt as trt
from trtllm_gate.standins.engines.plugins.matmul import (
    symmetric_quantize_last_axis_of_batched_matrix,
)

ANY = (0, 4, 64)
X, Y, W = random(5, 6), random(1, 6, seed=1), random(3, 6, seed=2)
NONE, TRANSPOSE = trt.MatrixOperation.NONE, trt.MatrixOperation.TRANSPOSE


@pytest.fixture
def net():
    return Network()


def with_settings(layer, **settings):
    for name, value in settings.items():
        setattr(layer, name, value)
    return layer


def binary(name):
    operation = trt.ElementWiseOperation[name]
    return lambda net, x: net.layers.add_elementwise(x, net.constant(Y), operation)


LAYERS = {
    "sum": (binary("SUM"), X + Y),
    "sub": (binary("SUB"), X - Y),
    "prod": (binary("PROD"), X * Y),
    "div": (binary("DIV"), X / Y),
    "min": (binary("MIN"), torch.where(X < Y, X, Y)),
    "greater": (binary("GREATER"), X > Y),
    "pow": (
        lambda net, x: net.layers.add_elementwise(
            x, net.constant([[3.0]]), trt.ElementWiseOperation.POW
        ),
        X * X * X,
    ),
    "exp": (lambda net, x: net.layers.add_unary(x, trt.UnaryOperation.EXP), X.exp()),
    "tanh": (lambda net, x: net.layers.add_activation(x, trt.ActivationType.TANH), X.tanh()),
    "cast": (lambda net, x: net.layers.add_cast(x, trt.float16), X.half()),
    "mean": (
        lambda net, x: net.layers.add_reduce(x, trt.ReduceOperation.AVG, 0b10, keep_dims=True),
        X.mean(1, keepdim=True),
    ),
    "max": (
        lambda net, x: net.layers.add_reduce(x, trt.ReduceOperation.MAX, 0b01, keep_dims=False),
        X.max(0).values,
    ),
    "softmax": (lambda net, x: with_settings(net.layers.add_softmax(x), axes=0b10), X.softmax(1)),
    "select": (
        lambda net, x: net.layers.add_select(net.constant(Y > 0), x, net.constant(Y)),
        torch.where(Y > 0, X, Y),
    ),
    "normalization": (
        lambda net, x: with_settings(
            net.layers.add_normalization(x, net.constant(Y), net.constant(W[:1]), 0b10), epsilon=0.1
        ),
        functional.layer_norm(X, [6], Y[0], W[0], eps=0.1),
    ),
    "matmul": (
        lambda net, x: net.layers.add_matrix_multiply(x, NONE, net.constant(W), TRANSPOSE),
        functional.linear(X, W),
    ),
    "shuffle": (
        lambda net, x: with_settings(
            net.layers.add_shuffle(x), reshape_dims=(0, -1, 3), second_transpose=(1, 2, 0)
        ),
        X.reshape(5, 2, 3).permute(1, 2, 0),
    ),
    "slice": (lambda net, x: net.layers.add_slice(x, [1, 0], [2, 3], [1, 2]), X[1:3, ::2]),
    "concatenation": (
        lambda net, x: net.layers.add_concatenation([net.constant(W), x]),
        torch.cat([W, X]),
    ),
    "gather": (
        lambda net, x: net.layers.add_gather(x, net.constant(ints([[4, 0], [2, 2]])), 1),
        X[:, torch.tensor([[4, 0], [2, 2]])],
    ),
    "gather-out-of-range": (
        lambda net, x: net.layers.add_gather(x, net.constant(ints([5, 1, -1, 99])), 0),
        torch.stack([torch.zeros(6), X[1], X[4], torch.zeros(6)]),
    ),
    "gather-elements": (
        lambda net, x: with_settings(
            net.layers.add_gather_v2(x, net.constant(ints([[5], [3]])), trt.GatherMode.ELEMENT),
            axis=1,
        ),
        torch.tensor([[X[0, 5]], [X[1, 3]]]),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(net, name):
    define, expected = LAYERS[name]

    assert_close(run(net.context(define(net, net.input("x", ANY, 6))), x=X), expected)


@pytest.mark.parametrize(("operation", "expected"), [("DIV", [3, -3]), ("FLOOR_DIV", [3, -4])])
def test_integers_are_divided_as_in_c_or_rounded_down(net, operation, expected):
    x, two = net.input("x", 2, dtype=torch.int32), net.constant(ints([2]))
    layer = net.layers.add_elementwise(x, two, trt.ElementWiseOperation[operation])

    assert run(net.context(layer), x=ints([7, -7])).tolist() == expected


@pytest.mark.parametrize("frames", [9, 10])
def test_a_strided_convolution_rounds_half_a_frame_up(net, frames):
    x, kernel, bias = random(1, 2, frames, 1), random(3, 2, 3, 1, seed=1), random(3, seed=2)
    layer = net.layers.add_convolution_nd(
        net.input("x", 1, 2, ANY, 1), 3, (3, 1), net.weights(kernel), net.weights(bias)
    )
    with_settings(layer, stride_nd=(2, 1), padding_nd=(1, 0))

    output = run(net.context(layer), x=x)

    assert output.shape == (1, 3, 5, 1)
    assert_close(output[..., 0], functional.conv1d(x[..., 0], kernel[..., 0], bias, 2, 1))


def test_weights_may_be_filled_after_their_layer_is_added(net):
    weights = torch.zeros(1, 6)
    layer = net.layers.add_elementwise(
        net.input("x", ANY, 6), net.constant(weights), trt.ElementWiseOperation.SUM
    )
    assert layer.get_output(0).shape == [-1, 6]
    weights.copy_(Y)

    assert_close(run(net.context(layer), x=X), X + Y)


def test_gemm_takes_any_number_of_rows_in_turn(net):
    x = net.input("x", ANY, 6, dtype=torch.float16)
    context = net.context(net.plugin("Gemm", [x, net.constant(W.half())], transb=1))

    for rows in (5, 0, 2, 5):
        expected = functional.linear(X[:rows].half().float(), W.half().float()).half()
        assert_close(run(context, x=X[:rows].half()), expected)


def test_int8_weights_are_within_a_step_of_the_originals(net):
    original = torch.cat([W.T, torch.zeros(6, 1)], dim=1).half()
    weights, scales = symmetric_quantize_last_axis_of_batched_matrix(original, torch.int8)
    inputs = [net.input("x", 6, 6, dtype=torch.float16), *map(net.constant, (weights, scales))]
    layer = net.plugin("WeightOnlyQuantMatmul", inputs, weight_type_id=1)

    restored = run(net.context(layer), x=torch.eye(6).half())

    assert weights.int().abs().amax(dim=0)[:3].min() >= 127
    assert ((restored - original).abs() <= 1.1 * scales).all()
